// mlp_train.cu: trains a 784-256-10 network on Fashion-MNIST with hand-written CUDA kernels, and checks those
// kernels in eight cases against a float64 reference.
//
//   nvcc -std=c++17 -O3 -arch=sm_75 mlp_train.cu -lz -o mlp_train && ./mlp_train
//
// It needs a GPU, and the folder data/. In the repository, `make check` runs the same file on a CPU, where it
// also finds races and reads out of bounds. Read it from top to bottom:
//
//   1. The kernels             six marked sections: the part that is yours to write, and to make fast
//   2. One training step       the order in which the kernels run
//   3. The data                reading the images
//   4. The float64 reference   the same mathematics in plain loops, on the CPU
//   5. Running and comparing   guarded arrays, the training loop, and what counts as close enough
//   6. The eight cases
//   7. --profile and main
//
// A training step learns from one batch of images, and an epoch is one pass over them all. The network is
//
//   H      = relu(X W1 + b1)    X has a row of 784 pixels for each image, and H a row of 256 activations
//   logits = H W2 + b2          a row of 10: a score for each class
//
// A column of H is a unit. dT is the gradient of the batch's mean loss with respect to T, and has T's shape.
//
// The verdicts go to stdout, and are the same for all right kernels on every machine. Measurements, and the
// reason for a failure, go to stderr.

#include <cuda_runtime.h>
#include <unistd.h>
#include <zlib.h>  // from zlib1g-dev (Debian, Ubuntu) or zlib-devel (Fedora)
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

// CUDA reports an error only through a call's result, so we test it with this.
#define CUDA_CHECK(call)                                                                         \
  do {                                                                                           \
    const cudaError_t cudaStatus = (call);                                                       \
    if (cudaStatus != cudaSuccess)                                                               \
      throw std::runtime_error(std::string(#call " failed: ") + cudaGetErrorString(cudaStatus)); \
  } while (false)

// A view of a row-major matrix: entry (r, c) is data[r * cols + c]. It owns nothing, so kernels take it by
// value. A Matrix<float> converts to the read-only Matrix<const float>. `__host__ __device__` compiles a
// function for both the CPU and the GPU.
template <class T>
struct Matrix {
  T* data = nullptr;
  int rows = 0;
  int cols = 0;

  Matrix() = default;
  __host__ __device__ Matrix(T* data, int rows, int cols) : data(data), rows(rows), cols(cols) {}
  template <class U>
  __host__ __device__ Matrix(Matrix<U> other) : data(other.data), rows(other.rows), cols(other.cols) {}

  __host__ __device__ T& operator()(int r, int c) const { return data[ptrdiff_t(r) * cols + c]; }
  __host__ __device__ T* row(int r) const { return data + ptrdiff_t(r) * cols; }
  __host__ __device__ size_t size() const { return size_t(rows) * cols; }
  __host__ __device__ bool contains(int r, int c) const { return r < rows && c < cols; }
};

// Which operand of a product is read as its transpose. Nothing is ever transposed in memory.
enum class Layout {
  kAB,   // out = a b      a is m x k, b is k x n     the forward pass
  kAtB,  // out = a^T b    a is k x m, b is k x n     the gradient of a layer's weights
  kABt,  // out = a b^T    a is m x k, b is n x k     the gradient of a layer's inputs
};

// What a product does to each sum before storing it: add the column's bias, if any, and then clamp at zero.
template <class T>
struct Epilogue {
  const T* bias = nullptr;
  bool relu = false;
};

// Divides and rounds up: the number of blocks that cover `count` things.
template <class Count, class Size>
__host__ __device__ constexpr Count ceilDiv(Count count, Size size) {
  return (count + Count(size) - 1) / Count(size);
}

// ==== 1. The kernels =======================================================================================
//
// Each section has kernels, and one or two host functions that launch them. The rest of the file calls only
// those seven functions, so what they launch is up to you. The network is fixed, but they must serve any size
// from 1 up. Their pointers are to device memory, aligned to one float, and an output may hold anything
// beforehand.
//
// A warp is 32 neighbouring threads of a block, which run together. Its loads are coalesced if they are of
// neighbouring addresses, which the GPU serves at once. Shared memory is a block's own small, fast memory.

// ---- begin section gemm: matrix multiplication ------------------------------------------------------------

constexpr int kTile = 16;

// Word i of shared memory lies in bank i % 32. Threads of a warp that want different words of one bank take
// turns: a bank conflict. A warp here is 16 values of x by 2 of y. Storing tile[x][y], it meets only 4 banks
// if a row has 16 words, but all 32 if it has 18.
constexpr int kPaddedTile = kTile + 2;

// Loads this thread's entry of the tile whose corner is at (top, left) of `matrix`, or of its transpose.
//
// Either way threadIdx.x runs along a stored row, so a warp's loads are coalesced. Past the edge of the
// matrix it gives zero, which adds nothing to a sum.
template <bool kTransposed>
__device__ float fetch(Matrix<const float> matrix, int top, int left) {
  const int row = (kTransposed ? left : top) + threadIdx.y;
  const int col = (kTransposed ? top : left) + threadIdx.x;
  return row < matrix.rows && col < matrix.cols ? matrix(row, col) : 0.0f;
}

// out = epilogue(a b), with either operand transposed.
//
// A block owns a 16 x 16 tile of `out`, and a thread one entry of it. The block walks along k, 16 terms at a
// time. It copies a tile of each operand to shared memory, where each value then serves 16 threads.
//
// A thread past the edge of `out` must not return early: the others need its entry of each tile.
template <Layout kLayout>
__global__ void gemmKernel(Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
                           Epilogue<float> epilogue) {
  constexpr bool kAt = kLayout == Layout::kAtB;  // whether `a` is transposed
  constexpr bool kBt = kLayout == Layout::kABt;  // and `b`
  __shared__ float tileA[kTile][kAt ? kPaddedTile : kTile];
  __shared__ float tileB[kTile][kBt ? kPaddedTile : kTile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int top = blockIdx.x * kTile;
  const int left = blockIdx.y * kTile;
  const int depth = kAt ? a.rows : a.cols;  // how many terms each sum has

  float nextA = fetch<kAt>(a, top, 0);
  float nextB = fetch<kBt>(b, 0, left);
  float sum = 0;
  for (int k = 0; k < depth; k += kTile) {
    // A transposed operand is turned round here, on its way into shared memory.
    tileA[kAt ? x : y][kAt ? y : x] = nextA;
    tileB[kBt ? x : y][kBt ? y : x] = nextB;
    __syncthreads();  // the tiles are whole before anyone reads them

    // Prefetch: the next tiles make their slow trip from global memory while these are multiplied.
    nextA = fetch<kAt>(a, top, k + kTile);
    nextB = fetch<kBt>(b, k + kTile, left);
    for (int i = 0; i < kTile; ++i) sum += tileA[y][i] * tileB[i][x];
    __syncthreads();  // and everyone has read them before they are overwritten
  }

  // The sum is still in a register, so the epilogue costs no further pass over `out`.
  const int row = top + y;
  const int col = left + x;
  if (row < out.rows && col < out.cols) {
    if (epilogue.bias != nullptr) sum += epilogue.bias[col];
    if (epilogue.relu && sum < 0) sum = 0;
    out(row, col) = sum;
  }
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  // The rows go on the grid's x, since its y stops at 65,535 blocks.
  const dim3 grid(ceilDiv(out.rows, kTile), ceilDiv(out.cols, kTile));
  const dim3 block(kTile, kTile);
  if (layout == Layout::kAB) gemmKernel<Layout::kAB><<<grid, block>>>(a, b, out, epilogue);
  if (layout == Layout::kAtB) gemmKernel<Layout::kAtB><<<grid, block>>>(a, b, out, epilogue);
  if (layout == Layout::kABt) gemmKernel<Layout::kABt><<<grid, block>>>(a, b, out, epilogue);
}

// ---- end section gemm -------------------------------------------------------------------------------------

// ---- begin section bias: the bias as a pass of its own, for the unfused step ------------------------------

// values(r, c) += bias[c].
//
// One thread owns one entry. The grid is rounded up to whole blocks of 256 threads, so each first tests that
// it has one. The bias goes by column: every row of the batch gets the same.
__global__ void addBiasKernel(Matrix<float> values, const float* bias) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < values.size()) values.data[i] += bias[i % values.cols];
}

void addBias(Matrix<float> values, const float* bias) {
  addBiasKernel<<<ceilDiv(values.size(), 256), 256>>>(values, bias);
}

// ---- end section bias -------------------------------------------------------------------------------------

// ---- begin section relu: ReLU and its derivative, both in place -------------------------------------------

// values = max(values, 0).
//
// One thread owns one entry. fmaxf would turn a NaN into 0, and hide a run that has diverged.
__global__ void reluForwardKernel(Matrix<float> values) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < values.size() && values.data[i] < 0) values.data[i] = 0;
}

// Zeroes the gradient of each unit that was off, since that unit passed nothing forward.
//
// One thread owns one entry. `activations` are ReLU's outputs, which are never negative: a unit was on only
// if its activation is strictly above zero.
__global__ void reluBackwardKernel(Matrix<const float> activations, Matrix<float> gradients) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < gradients.size()) gradients.data[i] = activations.data[i] > 0 ? gradients.data[i] : 0.0f;
}

void reluForward(Matrix<float> values) { reluForwardKernel<<<ceilDiv(values.size(), 256), 256>>>(values); }

void reluBackward(Matrix<const float> activations, Matrix<float> gradients) {
  reluBackwardKernel<<<ceilDiv(gradients.size(), 256), 256>>>(activations, gradients);
}

// ---- end section relu -------------------------------------------------------------------------------------

// ---- begin section softmax: the loss and its gradient -----------------------------------------------------

// The largest of a warp's 32 values, and their sum.
//
// A shuffle reads a register of another lane (a thread of the same warp). Each turn pairs every lane with the
// one `distance` away, so after five turns all of them have the result. 0xffffffff says that all take part.
__device__ float warpMax(float value) {
  for (int distance = 16; distance > 0; distance /= 2)
    value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, distance));
  return value;
}

__device__ float warpSum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffff, value, distance);
  return value;
}

// For each row r, with p = softmax(logits[r]):
//
//   losses[r]       = -log p[labels[r]]
//   gradients(r, c) = (p[c] - (1 if c is the label, else 0)) / rows      the gradient of the mean loss
//
// One warp owns one row, and each lane every 32nd class. expf overflows above 88, so the row's maximum is
// subtracted first, which leaves p as it is. The loss is taken from the logit, since p may underflow to zero.
__global__ void softmaxCrossEntropyKernel(Matrix<const float> logits, const int* labels, float* losses,
                                          Matrix<float> gradients) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  const int lane = threadIdx.x;
  if (row >= logits.rows) return;  // the whole warp leaves, so no shuffle misses a lane

  float top = -INFINITY;
  for (int c = lane; c < logits.cols; c += 32) top = fmaxf(top, logits(row, c));
  top = warpMax(top);

  float sum = 0;
  for (int c = lane; c < logits.cols; c += 32) sum += expf(logits(row, c) - top);
  sum = warpSum(sum);

  const int label = labels[row];
  if (lane == 0) losses[row] = logf(sum) - (logits(row, label) - top);
  for (int c = lane; c < logits.cols; c += 32) {
    const float probability = expf(logits(row, c) - top) / sum;
    gradients(row, c) = (probability - float(c == label)) / float(logits.rows);
  }
}

void softmaxCrossEntropy(Matrix<const float> logits, const int* labels, float* losses,
                         Matrix<float> gradients) {
  const dim3 block(32, 4);  // four warps, so four rows
  softmaxCrossEntropyKernel<<<ceilDiv(logits.rows, block.y), block>>>(logits, labels, losses, gradients);
}

// ---- end section softmax ----------------------------------------------------------------------------------

// ---- begin section column_sum: the gradient of a bias -----------------------------------------------------

// sums[c] = the sum of column c. A bias is added to every row, so its gradient is the sum over the rows.
//
// One thread owns one column, so a warp reads 32 neighbouring values of each row. The last block may be
// partly past the edge, so each thread first tests its column.
__global__ void columnSumKernel(Matrix<const float> values, float* sums) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (col >= values.cols) return;
  float sum = 0;
#pragma unroll 16  // so that 16 loads are on their way at once
  for (int row = 0; row < values.rows; ++row) sum += values(row, col);
  sums[col] = sum;
}

void columnSum(Matrix<const float> values, float* sums) {
  columnSumKernel<<<ceilDiv(values.cols, 64), 64>>>(values, sums);
}

// ---- end section column_sum -------------------------------------------------------------------------------

// ---- begin section sgd: stochastic gradient descent with momentum -----------------------------------------

// velocity = momentum * velocity - rate * gradient, and then weight += velocity.
//
// One thread owns one parameter. The new velocity must be stored too: the next step starts from it.
__global__ void momentumStepKernel(float* weights, float* velocity, const float* gradients, int count,
                                   float rate, float momentum) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const float moved = momentum * velocity[i] - rate * gradients[i];
  velocity[i] = moved;
  weights[i] += moved;
}

void momentumStep(float* weights, float* velocity, const float* gradients, int count, float rate,
                  float momentum) {
  momentumStepKernel<<<ceilDiv(count, 256), 256>>>(weights, velocity, gradients, count, rate, momentum);
}

// ---- end section sgd --------------------------------------------------------------------------------------

namespace capstone {  // so that no name below can clash with one of yours above

// ==== 2. One training step =================================================================================

constexpr int kPixels = 784;
constexpr int kHidden = 256;
constexpr int kClasses = 10;
constexpr int kParameters = kPixels * kHidden + kHidden + kHidden * kClasses + kClasses;

constexpr int kTrainImages = 6000;
constexpr int kBatch = 128;
constexpr int kStepsPerEpoch = ceilDiv(kTrainImages, kBatch);  // 47, of which the last has 112 images
constexpr int kEpochs = 20;
constexpr int kSteps = kEpochs * kStepsPerEpoch;
constexpr float kRate = 0.1f;
constexpr float kMomentum = 0.9f;
constexpr uint64_t kDefaultSeed = 20260829;

// The four tensors lie end to end in one array, so one launch can update them all. Their gradients and their
// velocities lie in the same way.
struct Tensor {
  const char* name;
  int offset, rows, cols;

  int size() const { return rows * cols; }
};
constexpr Tensor kTensors[] = {{"W1", 0, kPixels, kHidden},
                               {"b1", (kPixels * kHidden), 1, kHidden},
                               {"W2", (kPixels + 1) * kHidden, kHidden, kClasses},
                               {"b2", kParameters - kClasses, 1, kClasses}};

// Such an array, as its four tensors.
template <class T>
struct Parameters {
  Matrix<T> W1, W2;
  T *b1, *b2;

  explicit Parameters(T* array)
      : W1(array + kTensors[0].offset, kPixels, kHidden),
        W2(array + kTensors[2].offset, kHidden, kClasses),
        b1(array + kTensors[1].offset),
        b2(array + kTensors[3].offset) {}
};

// Where a step finds its tensors in device memory. Part 5 allocates them.
struct Model {
  float *weights, *velocity, *gradients;
};

struct Batch {
  Matrix<const float> X;
  const int* labels;
  float* losses;
  Matrix<float> H, logits, dH, dlogits;
};

// A launch has no return value. So CHECKED(call) makes the call, and then has afterCall, in part 5, ask CUDA
// whether it failed.
void afterCall(const char* call);
#define CHECKED(...) (__VA_ARGS__, afterCall(#__VA_ARGS__))

// A named span on the timeline of nsys, NVIDIA's profiler, which lasts as long as this object. NVTX is the
// library that marks it. nsys can start its capture only at a range whose name has been registered.
struct NvtxRange {
#ifdef NVTX_VERSION
  explicit NvtxRange(const char* name) {
    nvtxEventAttributes_t event{};
    event.version = NVTX_VERSION;
    event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
    event.message.registered = nvtxDomainRegisterStringA(nullptr, name);
    nvtxDomainRangePushEx(nullptr, &event);
  }
  ~NvtxRange() { nvtxDomainRangePop(nullptr); }
#else
  explicit NvtxRange(const char* /*name*/) {}
#endif
};

// The step comes in two forms, with the same mathematics. Fused, it takes 10 launches. Unfused, it takes 16,
// since each bias, the ReLU and each tensor's update has its own. Case 8 times the difference.
enum Path { kFused, kUnfused };

void forward(const Model& model, const Batch& batch, Path path) {
  const NvtxRange range("forward");
  const Parameters<float> w(model.weights);
  if (path == kFused) {
    CHECKED(gemm(Layout::kAB, batch.X, w.W1, batch.H, {w.b1, /*relu=*/true}));
    CHECKED(gemm(Layout::kAB, batch.H, w.W2, batch.logits, {w.b2, /*relu=*/false}));
  } else {
    CHECKED(gemm(Layout::kAB, batch.X, w.W1, batch.H, {}));
    CHECKED(addBias(batch.H, w.b1));
    CHECKED(reluForward(batch.H));
    CHECKED(gemm(Layout::kAB, batch.H, w.W2, batch.logits, {}));
    CHECKED(addBias(batch.logits, w.b2));
  }
}

// The chain rule, from the loss back to the first layer. It reads W2, so no weight may move until it is done.
void backward(const Model& model, const Batch& batch) {
  const NvtxRange range("loss-backward");
  const Parameters<float> w(model.weights), d(model.gradients);
  CHECKED(softmaxCrossEntropy(batch.logits, batch.labels, batch.losses, batch.dlogits));
  CHECKED(gemm(Layout::kAtB, batch.H, batch.dlogits, d.W2, {}));   // dW2 = H^T dlogits
  CHECKED(columnSum(batch.dlogits, d.b2));                         // db2
  CHECKED(gemm(Layout::kABt, batch.dlogits, w.W2, batch.dH, {}));  // dH = dlogits W2^T,
  CHECKED(reluBackward(batch.H, batch.dH));                        //      where the unit was on
  CHECKED(gemm(Layout::kAtB, batch.X, batch.dH, d.W1, {}));        // dW1 = X^T dH
  CHECKED(columnSum(batch.dH, d.b1));                              // db1
}

void update(const Model& model, Path path) {
  const NvtxRange range("step");
  if (path == kFused) {
    CHECKED(momentumStep(model.weights, model.velocity, model.gradients, kParameters, kRate, kMomentum));
  } else {
    for (const Tensor& tensor : kTensors) {
      CHECKED(momentumStep(model.weights + tensor.offset, model.velocity + tensor.offset,
                           model.gradients + tensor.offset, tensor.size(), kRate, kMomentum));
    }
  }
}

// The GPU takes these launches in order from one queue, the default stream, so the CPU need not wait for any.
void trainStep(const Model& model, const Batch& batch, Path path) {
  forward(model, batch, path);
  backward(model, batch);
  update(model, path);
}

// ==== 3. The data ==========================================================================================

using Floats = std::vector<float>;
using Doubles = std::vector<double>;

// A wrong flag or file. Any other exception is a failed case.
struct BadInput : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// printf into a string.
__attribute__((format(__printf__, 1, 2))) std::string format(const char* pattern, ...) {
  char text[2000];
  va_list values;
  va_start(values, pattern);
  std::vsnprintf(text, sizeof text, pattern, values);
  va_end(values);
  return text;
}

// An IDX file holds `rows` times `width` bytes. Before them come two zeros, the type of an element (8 for a
// byte), the number of dimensions, and the size of each in four bytes, the highest first.
struct IdxFile {
  std::string path;
  size_t rows = 0;
  size_t width = 0;
  std::vector<uint8_t> bytes{};
};

IdxFile readIdx(std::string path) {
  if (access(path.c_str(), F_OK) != 0) path += ".gz";  // zlib reads it, gzipped or not
  gzFile file = gzopen(path.c_str(), "rb");
  if (file == nullptr) throw BadInput(path + ": cannot be opened; --data names the folder of the IDX files");
  constexpr size_t kMostBytes = 1 << 30;
  std::vector<uint8_t> bytes;
  uint8_t piece[1 << 16];
  int got = 0;
  while ((got = gzread(file, piece, sizeof piece)) > 0 && bytes.size() < kMostBytes)
    bytes.insert(bytes.end(), piece, piece + got);
  const bool whole = gzclose(file) == Z_OK;
  if (got > 0) throw BadInput(path + ": holds more than the limit of 1 GiB");
  if (got < 0 || !whole) throw BadInput(path + ": is truncated or damaged; download or copy it again");

  const size_t header = bytes.size() < 4 ? 0 : 4 + 4 * size_t(bytes[3]);
  if (header < 8 || header > bytes.size() || bytes[0] != 0 || bytes[1] != 0 || bytes[2] != 8)
    throw BadInput(path + ": is not an IDX file of unsigned bytes");
  const auto sizeAt = [&](size_t at) {
    return uint32_t(bytes[at]) << 24 | bytes[at + 1] << 16 | bytes[at + 2] << 8 | bytes[at + 3];
  };
  double promised = 1;  // a double cannot wrap around
  for (size_t at = 4; at < header; at += 4) promised *= sizeAt(at);
  const size_t count = bytes.size() - header;
  if (count == 0 || promised != double(count))
    throw BadInput(path + format(": has %zu values, and its header says %.0f", count, promised));
  return {path, sizeAt(4), count / sizeAt(4), {bytes.begin() + header, bytes.end()}};
}

struct Images {
  Floats pixels;  // 784 for each image, from 0 to 1
  std::vector<int> labels;

  int count() const { return int(labels.size()); }
  Images slice(int first, int rows) const {
    const float* start = pixels.data() + size_t(first) * kPixels;
    return {{start, start + rows * kPixels}, {labels.begin() + first, labels.begin() + first + rows}};
  }
};

// The first `count` images of a pair of files. Their bytes are added to `checksum`.
Images takeImages(const IdxFile& images, const IdxFile& labels, size_t count, uLong& checksum) {
  if (images.width != kPixels)
    throw BadInput(images.path + format(": has %zu values in an image, not 28 x 28", images.width));
  if (images.rows < count)
    throw BadInput(images.path + format(": has %zu images; the capstone needs %zu", images.rows, count));
  if (labels.width != 1 || labels.rows != images.rows)
    throw BadInput(labels.path + ": does not have one label for each image of " + images.path);
  Images taken{Floats(count * kPixels), {labels.bytes.begin(), labels.bytes.begin() + count}};
  for (size_t i = 0; i < taken.pixels.size(); ++i) taken.pixels[i] = float(images.bytes[i]) / 255.0f;
  for (size_t i = 0; i < count; ++i) {
    if (taken.labels[i] >= kClasses)
      throw BadInput(labels.path + format(": label %zu is %d, and not from 0 to 9", i + 1, taken.labels[i]));
  }
  checksum = crc32(checksum, images.bytes.data(), count * kPixels);
  checksum = crc32(checksum, labels.bytes.data(), count);
  return taken;
}

// splitmix64. A random number is a hash of its sequence and its index, so all machines draw the same ones.
uint64_t mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// `count` random numbers from -scale to scale. Each use takes a sequence of its own: seed + 7, + 20...
Floats uniform(uint64_t sequence, size_t count, double scale = 1) {
  Floats values(count);
  for (size_t i = 0; i < count; ++i) {
    const double fraction = double(mix(sequence * 0x2545f4914f6cdd1d + i) >> 11) / 0x1p53;  // 0 to 1
    values[i] = float(float(2 * fraction - 1) * scale);
  }
  return values;
}

struct Data {
  std::string name;
  Images train;  // shuffled once, for all epochs
  Images test;
};

Data prepareData(const IdxFile& trainImages, const IdxFile& trainLabels, const IdxFile& testImages,
                 const IdxFile& testLabels, uint64_t seed) {
  uLong checksum = 0;
  Images train = takeImages(trainImages, trainLabels, kTrainImages, checksum);
  Images test = takeImages(testImages, testLabels, testImages.rows, checksum);
  const Matrix<float> pixels(train.pixels.data(), kTrainImages, kPixels);
  for (int i = kTrainImages - 1; i >= 1; --i) {  // the Fisher-Yates shuffle
    const int other = int(mix(seed + 5 + i) % (i + 1));
    if (other != i) std::swap_ranges(pixels.row(i), pixels.row(i + 1), pixels.row(other));
    std::swap(train.labels[i], train.labels[other]);
  }
  constexpr uLong kFashionMnist = 0x3f6c867;  // its CRC-32; MNIST's files have the same names
  return {checksum == kFashionMnist ? "Fashion-MNIST" : "other IDX images", std::move(train),
          std::move(test)};
}

Data loadData(const std::string& folder, uint64_t seed) {
  std::vector<IdxFile> files;
  for (const char* name : {"train-images-idx3", "train-labels-idx1", "t10k-images-idx3", "t10k-labels-idx1"})
    files.push_back(readIdx(folder + "/" + name + "-ubyte"));
  return prepareData(files[0], files[1], files[2], files[3], seed);
}

// Glorot's initialisation: random weights of a size that neither swells nor shrinks the signal; zero biases.
Floats initialWeights(uint64_t seed) {
  Floats weights(kParameters, 0.0f);
  const Parameters<float> w(weights.data());
  uint64_t sequence = seed + 7;
  for (const Matrix<float>& layer : {w.W1, w.W2}) {
    const Floats drawn = uniform(sequence++, layer.size(), std::sqrt(6.0 / (layer.rows + layer.cols)));
    std::copy(drawn.begin(), drawn.end(), layer.data);
  }
  return weights;
}

// ==== 4. The float64 reference =============================================================================
//
// What the kernels should compute. It shares no arithmetic with them, and rounds 500 million times finer.

int cpuThreads = int(std::thread::hardware_concurrency());

Doubles widened(const Floats& values) { return {values.begin(), values.end()}; }
Floats rounded(const Doubles& values) { return {values.begin(), values.end()}; }

// A matrix in the CPU's memory that owns its values. They start as zeros.
struct HostMatrix {
  int rows = 0;
  int cols = 0;
  Doubles values = Doubles(size_t(rows) * cols);

  double& operator()(int r, int c) { return values[size_t(r) * cols + c]; }
  double operator()(int r, int c) const { return values[size_t(r) * cols + c]; }
  Matrix<double> view() { return {values.data(), rows, cols}; }
  Matrix<const double> view() const { return {values.data(), rows, cols}; }
};

HostMatrix transposed(Matrix<const double> matrix) {
  HostMatrix result{matrix.cols, matrix.rows};
  for (int r = 0; r < result.rows; ++r)
    for (int c = 0; c < result.cols; ++c) result(r, c) = matrix(c, r);
  return result;
}

// Calls work(first, end) on shares of 0 .. count, with a CPU thread for each. A small job gets just this one.
template <class Work>
void inParallel(int count, bool isLarge, Work work) {
  const int threads = isLarge ? std::clamp(cpuThreads, 1, 8) : 1;
  std::vector<std::thread> helpers;
  for (int i = 1; i < threads; ++i)
    helpers.emplace_back(work, count * i / threads, count * (i + 1) / threads);
  work(0, count / threads);
  for (std::thread& helper : helpers) helper.join();
}

// sums += b's rows, each times its factor: one row of a product. This is nearly all of the reference's work,
// so it leaves out factors of zero, as half of all pixels are, and adds four rows at a time.
void addRows(const Doubles& factors, Matrix<const double> b, double* sums) {
  std::vector<int> kept(b.rows);
  int count = 0;
  for (int k = 0; k < b.rows; ++k) {
    kept[count] = k;  // which the next overwrites, unless this one counts
    count += int(factors[k] != 0);
  }
  for (int i = 0; i < count; i += 4) {
    double f[4] = {};  // past the last term, the factor is zero
    const double* row[4] = {b.data, b.data, b.data, b.data};
    for (int j = 0; j < 4 && i + j < count; ++j) {
      f[j] = factors[kept[i + j]];
      row[j] = b.row(kept[i + j]);
    }
    for (int c = 0; c < b.cols; ++c)
      sums[c] += f[0] * row[0][c] + f[1] * row[1][c] + f[2] * row[2][c] + f[3] * row[3][c];
  }
}

// out = a b, or a^T b.
void multiply(Matrix<const double> a, Matrix<const double> b, Matrix<double> out, bool transposeA = false) {
  inParallel(out.rows, out.size() * b.rows > 1e7, [=](int first, int end) {
    Doubles factors(b.rows);
    for (int r = first; r < end; ++r) {
      for (int k = 0; k < b.rows; ++k) factors[k] = transposeA ? a(k, r) : a(r, k);
      std::fill_n(out.row(r), out.cols, 0.0);
      addRows(factors, b, out.row(r));
    }
  });
}

// inputs * weights + bias.
HostMatrix linear(Matrix<const double> inputs, Matrix<const double> weights, const double* bias) {
  HostMatrix out{inputs.rows, weights.cols};
  multiply(inputs, weights, out.view());
  for (int r = 0; r < out.rows; ++r)
    for (int c = 0; c < out.cols; ++c) out(r, c) += bias[c];
  return out;
}

HostMatrix relu(HostMatrix matrix) {
  for (double& value : matrix.values) value = std::max(value, 0.0);
  return matrix;
}

void sumColumns(const HostMatrix& matrix, double* sums) {
  std::fill_n(sums, matrix.cols, 0.0);
  for (int r = 0; r < matrix.rows; ++r)
    for (int c = 0; c < matrix.cols; ++c) sums[c] += matrix(r, c);
}

double mean(const Doubles& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / double(values.size());
}

struct Loss {
  Doubles ofRows;
  HostMatrix dlogits;
};

Loss referenceLoss(const HostMatrix& logits, const std::vector<int>& labels) {
  Loss loss{Doubles(logits.rows), {logits.rows, logits.cols}};
  for (int r = 0; r < logits.rows; ++r) {
    const double top = *std::max_element(logits.view().row(r), logits.view().row(r + 1));
    double sum = 0;
    for (int c = 0; c < logits.cols; ++c) sum += std::exp(logits(r, c) - top);
    loss.ofRows[r] = std::log(sum) - (logits(r, labels[r]) - top);
    for (int c = 0; c < logits.cols; ++c)
      loss.dlogits(r, c) = (std::exp(logits(r, c) - top) / sum - double(c == labels[r])) / logits.rows;
  }
  return loss;
}

// The tensors of one batch. Z is H before its ReLU.
struct Pass {
  HostMatrix X, Z, H, logits, dH;
  Loss loss;
};

Pass referenceForward(const Doubles& weights, const Images& images) {
  const Parameters<const double> w(weights.data());
  Pass pass;
  pass.X = {images.count(), kPixels, widened(images.pixels)};
  pass.Z = linear(pass.X.view(), w.W1, w.b1);
  pass.H = relu(pass.Z);
  pass.logits = linear(pass.H.view(), w.W2, w.b2);
  pass.loss = referenceLoss(pass.logits, images.labels);
  return pass;
}

// Fills in pass.dH and `gradients`.
void referenceBackward(const Doubles& weights, Pass& pass, Doubles& gradients) {
  const Parameters<const double> w(weights.data());
  const Parameters<double> d(gradients.data());
  const HostMatrix& dlogits = pass.loss.dlogits;
  multiply(pass.H.view(), dlogits.view(), d.W2, /*transposeA=*/true);
  sumColumns(dlogits, d.b2);
  pass.dH = {dlogits.rows, kHidden};
  multiply(dlogits.view(), transposed(w.W2).view(), pass.dH.view());
  for (size_t i = 0; i < pass.dH.values.size(); ++i) pass.dH.values[i] *= double(pass.Z.values[i] > 0);
  multiply(pass.X.view(), pass.dH.view(), d.W1, /*transposeA=*/true);
  sumColumns(pass.dH, d.b1);
}

// All that training carries from one step to the next.
struct State {
  Doubles weights;
  Doubles velocity = Doubles(weights.size());
  int step = 0;
};

// The rate and the momentum are the kernels' floats, widened. The doubles 0.1 and 0.9 are other numbers:
// with those, the run scores 81.76 percent and not 83.18.
void referenceUpdate(State& state, const Doubles& gradients, double rate = kRate,
                     double momentum = kMomentum) {
  inParallel(int(gradients.size()), gradients.size() == kParameters, [&](int first, int end) {
    for (int i = first; i < end; ++i) {
      state.velocity[i] = momentum * state.velocity[i] - rate * gradients[i];
      state.weights[i] += state.velocity[i];
    }
  });
  ++state.step;
}

// Trains on the next batch, and returns its loss.
double referenceStep(State& state, const Images& train, Doubles& gradients) {
  const int first = state.step % kStepsPerEpoch * kBatch;
  Pass pass = referenceForward(state.weights, train.slice(first, std::min(kBatch, kTrainImages - first)));
  referenceBackward(state.weights, pass, gradients);
  referenceUpdate(state, gradients);
  return mean(pass.loss.ofRows);
}

// The percentage of images whose largest logit is their label's.
double accuracy(const Doubles& weights, const Images& images) {
  int right = 0;
  for (int first = 0; first < images.count(); first += 500) {
    const Images some = images.slice(first, std::min(500, images.count() - first));
    const Pass pass = referenceForward(weights, some);
    for (int r = 0; r < some.count(); ++r) {
      const double* logits = pass.logits.view().row(r);
      right += int(std::max_element(logits, logits + kClasses) - logits == some.labels[r]);
    }
  }
  return 100.0 * right / images.count();
}

// Says every few seconds how far a long wait has come.
struct Progress {
  const char* task;
  time_t lastShown = std::time(nullptr);

  void show(int done, int total) {
    if (std::time(nullptr) < lastShown + 4) return;
    std::fprintf(stderr, "%s: step %d of %d\n", task, done, total);
    lastShown = std::time(nullptr);
  }
};

// The whole recipe, with two of its states kept for cases 7 and 8 to start from.
struct ReferenceRun {
  State beforeLastEpoch, beforeLastSteps;
  double accuracy = 0;
};

ReferenceRun trainReference(const Data& data, uint64_t seed) {
  ReferenceRun run;
  State state{widened(initialWeights(seed))};
  Doubles gradients(kParameters);
  for (Progress progress{"float64 reference"}; state.step < kSteps; progress.show(state.step, kSteps)) {
    if (state.step == kSteps - kStepsPerEpoch) run.beforeLastEpoch = state;
    if (state.step == kSteps - 3) run.beforeLastSteps = state;  // enough to count launches
    referenceStep(state, data.train, gradients);
  }
  run.accuracy = accuracy(state.weights, data.test);
  return run;
}

// ==== 5. Running and comparing =============================================================================

// The rest needs no speed, and compiles sooner at -Og. The first pragma keeps nvcc quiet about the second.
#pragma nv_diag_suppress unrecognized_gcc_pragma
#pragma GCC optimize("Og")

// A GPU does not object to a store just past an array. So the cases put a guard zone on each side of theirs,
// and look at it after every call. Training runs at full speed, with none.
enum Guards { kUnguarded, kGuarded };
constexpr int kGuardSize = 4096;  // elements

struct GuardedArray {
  std::string name;
  const void* data;
  int count;
};
std::vector<GuardedArray> guardedArrays;  // those that exist now

// An array of floats or ints in device memory, which frees itself. All its bits start as ones, and so do
// those of its guard zones. As a float that is a NaN, which spoils any result that is built on it.
template <class T = float>
class DeviceArray {
 public:
  DeviceArray(const std::string& name, int count, Guards guards = kGuarded)
      : count_(count), guardSize_(guards == kGuarded ? kGuardSize : 0) {
    const size_t bytes = (size_t(count) + 2 * guardSize_) * sizeof(T);
    CUDA_CHECK(cudaMalloc(&memory_, bytes));
    CUDA_CHECK(cudaMemset(memory_, 0xff, bytes));
    if (guards == kGuarded) guardedArrays.push_back({name, data(), count});
  }

  DeviceArray(const std::string& name, const std::vector<T>& values, Guards guards = kGuarded)
      : DeviceArray(name, int(values.size()), guards) {
    CUDA_CHECK(cudaMemcpy(data(), values.data(), count_ * sizeof(T), cudaMemcpyHostToDevice));
  }

  DeviceArray(const DeviceArray&) = delete;  // or both copies would free the memory

  ~DeviceArray() {
    if (guardSize_ > 0)
      guardedArrays.pop_back();  // objects are destroyed in the reverse order of their making
    cudaFree(memory_);
  }

  T* data() const { return memory_ + guardSize_; }
  Matrix<T> matrix(int rows, int cols) const { return {data(), rows, cols}; }

  // cudaMemcpy first waits for the kernels that have been launched.
  Doubles download() const {
    std::vector<T> values(count_);
    CUDA_CHECK(cudaMemcpy(values.data(), data(), count_ * sizeof(T), cudaMemcpyDeviceToHost));
    return {values.begin(), values.end()};
  }

 private:
  T* memory_ = nullptr;
  const int count_, guardSize_;
};

// CUDA cannot say how many launches there have been, so each call of the seven functions counts as one. The
// repository's build, by `make`, watches the launches themselves and corrects this.
int launches = 0;

void afterCall(const char* call) {
  ++launches;
  cudaError_t status = cudaGetLastError();  // whether CUDA refused the launch
  if (status == cudaSuccess && !guardedArrays.empty()) status = cudaDeviceSynchronize();  // or it crashed
  if (status != cudaSuccess)
    throw std::runtime_error(format("%s failed: %s", call, cudaGetErrorString(status)));

  for (const GuardedArray& array : guardedArrays) {
    for (const int first : {array.count, -kGuardSize}) {  // the zone after it, and the one before
      uint32_t zone[kGuardSize];
      const auto* start = static_cast<const uint32_t*>(array.data) + first;
      CUDA_CHECK(cudaMemcpy(zone, start, sizeof zone, cudaMemcpyDeviceToHost));
      for (int i = 0; i < kGuardSize; ++i) {
        if (zone[i] == 0xffffffff) continue;
        throw std::runtime_error(format(
            "%s writes out of bounds, to element %d of %s (size %d)\n  likely cause: a store with no test of "
            "its row, column or index",
            call, first + i, array.name.c_str(), array.count));
      }
    }
  }
}

struct DeviceModel {
  DeviceArray<> weights, velocity, gradients;

  explicit DeviceModel(const State& state, Guards guards = kGuarded)
      : weights("weights", rounded(state.weights), guards),
        velocity("velocity", rounded(state.velocity), guards),
        gradients("gradients", kParameters, guards) {}

  Model view() const { return {weights.data(), velocity.data(), gradients.data()}; }
};

// Images on the device, with room for the tensors of one batch of them.
struct DeviceImages {
  int count, batchRows;
  DeviceArray<int> labels;
  DeviceArray<> X, losses, H, logits, dH, dlogits;

  explicit DeviceImages(const Images& images, Guards guards = kGuarded)
      : count(images.count()),
        batchRows(std::min(count, kBatch)),
        labels("labels", images.labels, guards),
        X("X", images.pixels, guards),
        losses("losses", count, guards),
        H("H", batchRows * kHidden, guards),
        logits("logits", batchRows * kClasses, guards),
        dH("dH", batchRows * kHidden, guards),
        dlogits("dlogits", batchRows * kClasses, guards) {}

  // The batch that starts at image `first`. The last may be short.
  Batch batch(int first = 0) const {
    const int rows = std::min(kBatch, count - first);
    return {{X.data() + first * kPixels, rows, kPixels},
            labels.data() + first,
            losses.data() + first,
            H.matrix(rows, kHidden),
            logits.matrix(rows, kClasses),
            dH.matrix(rows, kHidden),
            dlogits.matrix(rows, kClasses)};
  }
};

// A moment in the GPU's work. A launch returns before its kernel has run, so a clock on the CPU would stop
// too soon. An event is queued like a kernel, and the GPU notes the time when it gets there.
struct Event {
  cudaEvent_t event = nullptr;

  Event() {
    CUDA_CHECK(cudaEventCreate(&event));
    CUDA_CHECK(cudaEventRecord(event));
  }
  Event(const Event&) = delete;
  ~Event() { cudaEventDestroy(event); }
};

float millisecondsSince(const Event& start) {
  const Event stop;
  float elapsed = 0;
  CUDA_CHECK(cudaEventSynchronize(stop.event));
  CUDA_CHECK(cudaEventElapsedTime(&elapsed, start.event, stop.event));
  return elapsed;
}

const char* nameOf(Path path) { return path == kFused ? "fused" : "unfused"; }

// For kernels that were right on single steps, and then trained badly.
std::runtime_error trainingFailure(Path path, const std::string& what) {
  return std::runtime_error(format(
      "the kernels, on the %s path, %s\n  likely cause: they were right on single steps, so look for a race, "
      "for state kept between launches, or for a read out of bounds; `make check` finds races and stray "
      "reads",
      nameOf(path), what.c_str()));
}

// The training loop. All the images go to the device once, so a step copies nothing and waits for nothing.
struct Training {
  DeviceModel model;
  DeviceImages images;
  Path path;
  int step;
  int launchesPerStep = 0;
  Doubles epochMilliseconds;
  Progress progress{"this epoch"};

  Training(const Images& on, const State& from, Path path)
      : model(from, kUnguarded), images(on, kUnguarded), path(path), step(from.step) {}

  // Trains to the end of the present epoch.
  void finishEpoch() {
    const int stepsPerEpoch = ceilDiv(images.count, kBatch);
    const int epochStart = step - step % stepsPerEpoch;
    const int firstImage = (step - epochStart) * kBatch;
    const Event start;
    for (int first = firstImage; first < images.count; first += kBatch) {
      const int before = launches;
      trainStep(model.view(), images.batch(first), path);
      launchesPerStep = launches - before;
      progress.show(++step - epochStart, stepsPerEpoch);
    }
    epochMilliseconds.push_back(millisecondsSince(start));

    const Doubles losses = images.losses.download();
    for (int i = firstImage; i < images.count; ++i) {
      if (!std::isfinite(losses[i]))
        throw trainingFailure(
            path, format("diverged: step %d has a loss of %g", epochStart + i / kBatch + 1, losses[i]));
    }
  }

  // The first epoch is a warm-up, in which CUDA loads the kernels.
  Doubles timedEpochs() const { return {epochMilliseconds.begin() + 1, epochMilliseconds.end()}; }

  Doubles weights() const {
    Doubles values = model.weights.download();
    if (!std::isfinite(mean(values))) throw trainingFailure(path, "diverged: a weight is no longer finite");
    return values;
  }
};

// The relative error allowed to a float32 sum of this many terms. Each addition rounds by up to half of
// FLT_EPSILON, and such errors grow like a random walk. The 8 is a margin for any order of summation.
double sumTolerance(int terms) { return 8 * std::sqrt(double(terms)) * FLT_EPSILON; }

double largest(const Doubles& values) {
  double top = 0;
  for (const double value : values) top = std::max(top, std::fabs(value));
  return top;
}

// What each entry of a result should be, and how far from that it may lie.
struct Wanted {
  Doubles values, allowed;
};

// |got - wanted| <= absolute + relative |wanted|.
Wanted within(const Doubles& values, double relative, double absolute) {
  Wanted wanted{values, values};
  for (double& each : wanted.allowed) each = absolute + relative * std::fabs(each);
  return wanted;
}

// The entry that used the largest share of its allowance.
struct Worst {
  double share = -1;
  size_t at = 0;
  double error = 0;
  double allowed = 0;

  std::string text() const {
    return format("worst |got-ref|/allowance %.3f at %zu, error %.3e, allowance %.3e", share, at, error,
                  allowed);
  }
};

// Fails the case unless every entry of the tensor `name` is within its allowance.
Worst expect(const std::string& name, int cols, const Doubles& got, const Wanted& wanted, const char* cause) {
  Worst worst;
  size_t wrong = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const double error = std::fabs(got[i] - wanted.values[i]);
    // Every comparison with a NaN is false, so `error > allowed` would let one through.
    wrong += size_t(!(error <= wanted.allowed[i]));
    const double share = std::isnan(error) ? INFINITY : error == 0 ? 0 : error / wanted.allowed[i];
    if (share > worst.share) worst = {share, i, error, wanted.allowed[i]};
  }
  if (wrong == 0) return worst;
  const char* ifNan =
      "\n  NaN: the entry was never written, or is built on the old output or a read past an edge";
  throw std::runtime_error(format(
      "%s is wrong at row %zu, column %zu: got %.9g, wanted %.9g, allowed +-%.3g\n"
      "  %zu of its %zu x %d entries are wrong%s\n  look in %s at %s",
      name.c_str(), worst.at / cols, worst.at % cols, got[worst.at], wanted.values[worst.at], worst.allowed,
      wrong, got.size() / cols, cols, std::isnan(got[worst.at]) ? ifNan : "", __FILE__, cause));
}

// ==== 6. The eight cases ===================================================================================
//
// A case passes by returning, and fails by throwing. Each needs only the kernels of those before it and one
// or two more, so write the kernels in the order that kCases lists, at the end of this part.

// Where kernels run far slower than on a GPU, -DSHORT_RUNS leaves out the whole runs of cases 7 and 8.
#ifdef SHORT_RUNS
constexpr bool kShortRuns = true;
#else
constexpr bool kShortRuns = false;
#endif

constexpr int kOddRows = 37;  // a batch that fills no tile, warp or block

// What the cases work from.
struct Fixture {
  uint64_t seed;
  Data data;
  std::optional<ReferenceRun> reference{};  // trained before case 7 or 8

  // Always 0 here. A course may raise it for tensor cores, which round their operands. The forward pass is
  // allowed it once for each layer, and a gradient 8 times.
  double operandError = 0;

  State start() const { return {widened(initialWeights(seed))}; }

  // Biases start at zero, which would hide a kernel that leaves them out. These do not.
  State startWithBiases() const {
    State state = start();
    const Floats drawn = uniform(seed + 23, kHidden + kClasses, 0.125);
    const Parameters<double> w(state.weights.data());
    std::copy_n(drawn.begin(), kHidden, w.b1);
    std::copy_n(drawn.begin() + kHidden, kClasses, w.b2);
    return state;
  }
};

// What a case has measured: lines for the reader, and named numbers for a program.
struct Report {
  std::vector<std::string> lines;
  std::vector<std::pair<std::string, Doubles>> numbers;

  void say(const std::string& line) { lines.push_back(line); }
  void record(const std::string& name, const Doubles& values) { numbers.emplace_back(name, values); }
};

Doubles tensorOf(const Doubles& array, const Tensor& tensor) {
  return {array.begin() + tensor.offset, array.begin() + tensor.offset + tensor.size()};
}

// ---- Cases 1 and 2: the forward pass ----------------------------------------------------------------------

// Runs the first images forward, and compares H and the logits with the reference's.
void checkForward(const Fixture& fixture, Report& report, const State& state, int rows, Path path,
                  const std::string& title) {
  const Images some = fixture.data.train.slice(0, rows);
  const DeviceModel model(state);
  const DeviceImages images(some);
  forward(model.view(), images.batch(), path);

  // The terms of a sum may cancel, so an entry near zero is allowed the error of a large one.
  const Pass want = referenceForward(state.weights, some);
  const double tolerance = sumTolerance(kPixels) + 2 * fixture.operandError;
  const auto near = [&](const Doubles& values) {
    return within(values, tolerance, tolerance * largest(values));
  };
  const char* cause = path == kFused ? "gemm with layout kAB, and its epilogue" : "addBias and reluForward";
  expect("H", kHidden, images.H.download(), near(want.H.values), cause);
  const Worst worst = expect("logits", kClasses, images.logits.download(), near(want.logits.values), cause);

  const double top = largest(want.logits.values);
  report.say(title + ": " + worst.text());
  report.say(format(" tolerance |got-ref| <= %.3e + %.3e*|ref| (depth %d, max |ref| %.3e)", tolerance * top,
                    tolerance, kPixels, top));
  report.record("share_of_allowance", {worst.share});
}

void caseOneBatchForward(const Fixture& fixture, Report& report) {
  checkForward(fixture, report, fixture.start(), 1, kFused, "case 1 onebatch-forward");
  checkForward(fixture, report, fixture.startWithBiases(), 1, kFused, " non-zero biases");
}

// Whole numbers from -4 to 4, without 0. Their sums are exact in float32, in any order.
HostMatrix smallIntegers(uint64_t sequence, int rows, int cols) {
  HostMatrix matrix{rows, cols, widened(uniform(sequence, size_t(rows) * cols, 4))};
  for (double& value : matrix.values) value = std::copysign(std::ceil(std::fabs(value)), value);
  return matrix;
}

// An m x n product of k terms, in every layout and with every epilogue. No error at all is allowed.
void checkIntegerProducts(const Fixture& fixture, Report& report, int m, int n, int k) {
  const HostMatrix left = smallIntegers(fixture.seed + 24, m, k);
  const HostMatrix right = smallIntegers(fixture.seed + 25, k, n);
  const Doubles biases = smallIntegers(fixture.seed + 23, 1, n).values, zeros(n);
  const DeviceArray<> bias("bias", rounded(biases));
  for (const Layout layout : {Layout::kAB, Layout::kAtB, Layout::kABt}) {
    const HostMatrix storedA = layout == Layout::kAtB ? transposed(left.view()) : left;
    const HostMatrix storedB = layout == Layout::kABt ? transposed(right.view()) : right;
    const DeviceArray<> a("a", rounded(storedA.values)), b("b", rounded(storedB.values));
    const Epilogue<float> epilogues[] = {{}, {nullptr, true}, {bias.data(), false}, {bias.data(), true}};
    for (const Epilogue<float>& epilogue : epilogues) {
      const DeviceArray<> out("out", m * n);
      CHECKED(gemm(layout, a.matrix(storedA.rows, storedA.cols), b.matrix(storedB.rows, storedB.cols),
                   out.matrix(m, n), epilogue));
      const HostMatrix sums = linear(left.view(), right.view(), (epilogue.bias ? biases : zeros).data());
      const char* layouts[] = {"kAB", "kAtB", "kABt"};
      expect(format("out, for layout %s and k = %d, with%s bias and with%s ReLU,", layouts[int(layout)], k,
                    epilogue.bias ? "" : "out", epilogue.relu ? "" : "out"),
             n, out.download(), within((epilogue.relu ? relu(sums) : sums).values, 0, 0),
             "gemm: its indices in this layout, the zeros at a tile's edge, the last tile, and the epilogue");
    }
  }
  report.say(format(" %d x %d x %d product of small integers: exact in all three layouts", m, n, k));
}

void caseBatchForward(const Fixture& fixture, Report& report) {
  checkForward(fixture, report, fixture.start(), kBatch, kFused, "case 2 batch-forward");
  // No side is a multiple of a tile, and no two are equal, so every edge and every stride counts.
  checkIntegerProducts(fixture, report, kOddRows, 19, 21);
  checkIntegerProducts(fixture, report, 5, kOddRows, 69);
  for (const Path path : {kFused, kUnfused}) {
    for (const int rows : {kBatch, kOddRows}) {
      const std::string title = format(" %s, %d rows, non-zero biases", nameOf(path), rows);
      checkForward(fixture, report, fixture.startWithBiases(), rows, path, title);
    }
  }
}

// ---- Case 3: the loss, on logits that break a careless softmax --------------------------------------------

// Compares each row's loss and each gradient with the reference's. Returns the kernel's mean loss.
double checkLoss(const std::string& name, const HostMatrix& given, const std::vector<int>& givenLabels) {
  const int rows = given.rows, cols = given.cols;
  const DeviceArray<int> labels("labels", givenLabels);
  const DeviceArray<> logits(name, rounded(given.values)), losses("losses", rows),
      dlogits("dlogits", rows * cols);
  CHECKED(softmaxCrossEntropy(logits.matrix(rows, cols), labels.data(), losses.data(),
                              dlogits.matrix(rows, cols)));

  const Loss want = referenceLoss({rows, cols, logits.download()}, givenLabels);
  Wanted wantedLosses = within(want.ofRows, 4 * sumTolerance(cols), 0);
  Wanted wantedGradients = within(want.dlogits.values, 0, 0);
  for (int r = 0; r < rows; ++r) {
    // A right kernel may form max + log(sum) before it subtracts a logit. That rounds more for large logits.
    const double size = largest({given.view().row(r), given.view().row(r + 1)});
    const double allowed = 4 * sumTolerance(cols) + 4 * FLT_EPSILON * size;
    wantedLosses.allowed[r] += allowed;
    std::fill_n(&wantedGradients.allowed[size_t(r) * cols], cols, allowed / rows);
  }
  expect("the loss of " + name, 1, losses.download(), wantedLosses,
         "softmaxCrossEntropy: subtract each row's own maximum, and take the loss from the logit");
  expect("the gradient of " + name, cols, dlogits.download(), wantedGradients,
         "softmaxCrossEntropy: every lane needs the row's sum, and the mean is over this batch's rows");
  return mean(losses.download());
}

void caseLossExtreme(const Fixture& fixture, Report& report) {
  const auto noise = [&](int rows) {
    return HostMatrix{rows, kClasses, widened(uniform(fixture.seed + 26, size_t(rows) * kClasses, 4))};
  };
  const auto labelsOf = [&](int rows) { return fixture.data.train.slice(0, rows).labels; };
  for (const int rows : {kBatch, kTrainImages % kBatch, kOddRows, 1})
    checkLoss("ordinary logits", noise(rows), labelsOf(rows));

  HostMatrix sixties{4, kClasses};
  for (int r = 0; r < sixties.rows; ++r)
    for (int c = 0; c < kClasses; ++c) sixties(r, c) = (r + c) % 2 == 0 ? 60 : -60;
  const double got = checkLoss("logits of +-60", sixties, {0, 1, 2, 3});
  const double want = mean(referenceLoss(sixties, {0, 1, 2, 3}).ofRows);
  const double tolerance = 4 * sumTolerance(kClasses);
  report.say(format("case 3 loss-extreme: gpu %.6f, float64 %.6f, relative %.3e, tolerance %.3e", got, want,
                    std::fabs(got - want) / want, tolerance));
  report.record("loss", {got});
  expect("the mean loss of logits of +-60", 1, {got}, within({want}, tolerance, 0),
         "softmaxCrossEntropy: keep the sum and its log in float32");

  // exp(60) still fits in a float. Five worse kinds of row take turns here, so that a maximum which is shared
  // between rows fails too.
  HostMatrix extreme = noise(5 * kClasses + 3);
  const std::vector<int> labels = labelsOf(extreme.rows);
  for (int r = 0; r < extreme.rows; ++r) {
    for (int c = 0; c < kClasses; ++c) {
      double& logit = extreme(r, c);
      if (r % 5 == 0 && c == r / 5 % kClasses) logit = 1000;  // one overflows, in each column in turn
      if (r % 5 == 1) logit -= 1000;                          // all underflow
      if (r % 5 == 2) logit -= 1e6;                           // and lie below any guess at a maximum
      if (r % 5 == 3) logit = c == labels[r] ? -1000 : 1000;  // the label's probability is 0
      if (r % 5 == 4 && c == labels[r]) logit = -150;         // and here too, in float32
    }
  }
  checkLoss("extreme logits", extreme, labels);
  report.say(
      format(" each loss and dlogit is right, also on %d rows of logits from -1e6 to 1000", extreme.rows));
}

// ---- Case 4: the gradients, three ways --------------------------------------------------------------------
//
// Central differences need only the forward pass, so they vouch for the reference's backward pass. That in
// turn vouches for the kernels.

// The reference's pass over a batch that the kernels have just run, with its `gradients`.
//
// Where Z is within rounding of zero, a unit may rightly be on or off, and its gradient differs a lot. So
// there the reference takes the side that the kernels took.
Pass referenceWithKernelsRelu(const Fixture& fixture, const DeviceImages& ran, const Images& images,
                              const Doubles& weights, Doubles& gradients) {
  Pass pass = referenceForward(weights, images);
  const Doubles kernelH = ran.H.download();  // above zero just where the kernels had the unit on
  const double rounding = (sumTolerance(kPixels) + 2 * fixture.operandError) * largest(pass.Z.values);
  for (size_t i = 0; i < kernelH.size(); ++i)
    if (std::fabs(pass.Z.values[i]) <= rounding) pass.Z.values[i] = kernelH[i];
  referenceBackward(weights, pass, gradients);
  return pass;
}

const double kGradientTolerance = sumTolerance(kPixels * 32);  // for the pixels of a batch of 32

// A gradient's error is relative to its own size, but to no less than 1% of the largest in its tensor.
double scaleOf(double gradient, double largestOfTensor) {
  return std::max({std::fabs(gradient), largestOfTensor / 100, DBL_MIN});
}

// Compares every gradient of the first images with the reference's, in the order of their computing, so that
// the first wrong kernel is the one named. Returns the kernels' gradients.
Doubles checkGradients(const Fixture& fixture, Report& report, const State& state, int rows) {
  const Images some = fixture.data.train.slice(0, rows);
  const DeviceModel model(state);
  const DeviceImages images(some);
  forward(model.view(), images.batch(), kFused);
  backward(model.view(), images.batch());

  Doubles got = model.gradients.download();
  Doubles want(kParameters);
  const Pass pass = referenceWithKernelsRelu(fixture, images, some, state.weights, want);
  double share = 0;
  const auto expectTensor = [&](const Tensor& tensor, const char* cause) {
    Wanted wanted = within(tensorOf(want, tensor), 0, 0);
    const double top = largest(wanted.values);
    for (int i = 0; i < tensor.size(); ++i)
      wanted.allowed[i] =
          kGradientTolerance * scaleOf(wanted.values[i], top) + 8 * fixture.operandError * top;
    const Worst worst = expect(format("d%s", tensor.name), tensor.cols, tensorOf(got, tensor), wanted, cause);
    share = std::max(share, worst.share);
  };
  expectTensor(kTensors[2], "gemm with layout kAtB, and softmaxCrossEntropy");
  expectTensor(kTensors[3], "columnSum");
  const double allowed = (kGradientTolerance + 8 * fixture.operandError) * largest(pass.dH.values);
  expect("dH", kHidden, images.dH.download(), within(pass.dH.values, 0, allowed),
         "reluBackward, which must test with > and not >=, and gemm with layout kABt");
  expectTensor(kTensors[0], "gemm with layout kAtB");
  expectTensor(kTensors[1], "columnSum");
  report.say(
      format(" all %d gradients, %d rows: the worst used %.3f of its allowance", kParameters, rows, share));
  report.record("share_of_allowance", {share});
  return got;
}

// (loss(w + step) - loss(w - step)) / (2 step) for one weight w. It gives nothing if the step switches a unit
// on or off: across that kink in ReLU, a difference is no derivative.
std::optional<double> centralDifference(Doubles& weights, int index, const Images& images) {
  constexpr double kStep = 1e-5;
  const double middle = weights[index];
  weights[index] = middle + kStep;
  const Pass above = referenceForward(weights, images);
  weights[index] = middle - kStep;
  const Pass below = referenceForward(weights, images);
  weights[index] = middle;
  for (size_t i = 0; i < above.Z.values.size(); ++i)
    if ((above.Z.values[i] > 0) != (below.Z.values[i] > 0)) return std::nullopt;
  return (mean(above.loss.ofRows) - mean(below.loss.ofRows)) / (2 * kStep);
}

void caseGradients(const Fixture& fixture, Report& report) {
  constexpr int kRows = 32, kProbesPerTensor = 50;
  constexpr double kDifferenceTolerance = 1e-4;
  const Doubles got = checkGradients(fixture, report, fixture.start(), kRows);
  checkGradients(fixture, report, fixture.startWithBiases(), kOddRows);

  const Images some = fixture.data.train.slice(0, kRows);
  Doubles weights = fixture.start().weights, want(kParameters);
  Pass pass = referenceForward(weights, some);
  referenceBackward(weights, pass, want);
  double differenceError = 0, kernelError = 0;
  int replaced = 0;
  for (uint64_t t = 0; t < 4; ++t) {
    const Tensor& tensor = kTensors[t];
    const double top = largest(tensorOf(want, tensor));
    for (int draw = 0, taken = 0; taken < kProbesPerTensor; ++draw) {
      const int at = int(mix(fixture.seed + 101 * t + draw) % tensor.size()), i = tensor.offset + at;
      const std::optional<double> difference = centralDifference(weights, i, some);
      if (!difference) {
        if (++replaced > 10 * kProbesPerTensor)
          throw std::runtime_error("each probe crosses a kink: blank images?");
        continue;
      }
      const double error = std::fabs(*difference - want[i]) / scaleOf(want[i], top);
      const std::string line = format(" d%s[%d]: gpu %.6e float64 %.6e finite diff %.6e", tensor.name, at,
                                      got[i], want[i], *difference);
      if (!(error <= kDifferenceTolerance))
        throw std::runtime_error("referenceBackward is wrong, whatever the kernels do\n " + line);
      if (taken++ == 0) report.say(line);
      differenceError = std::max(differenceError, error);
      kernelError = std::max(kernelError, std::fabs(got[i] - want[i]) / scaleOf(want[i], top));
    }
  }
  report.say(format(
      "case 4 grad-check: %d coordinates, float64 vs finite difference %.3e (tol %.3e), gpu vs float64 %.3e "
      "(tol %.3e)",
      4 * kProbesPerTensor, differenceError, kDifferenceTolerance, kernelError, kGradientTolerance));
  report.say(format(" probes replaced because they crossed a ReLU kink: %d", replaced));
  report.record("probes_replaced", {double(replaced)});
}

// ---- Case 5: the update, alone and as the end of whole steps ----------------------------------------------

Worst checkUpdate(const Fixture& fixture, int count, float rate, float momentum) {
  const DeviceArray<> w("weights", uniform(fixture.seed + 20, count));
  const DeviceArray<> g("gradients", uniform(fixture.seed + 21, count));
  const DeviceArray<> v("velocity", uniform(fixture.seed + 22, count));
  State want{w.download(), v.download()};
  referenceUpdate(want, g.download(), rate, momentum);
  CHECKED(momentumStep(w.data(), v.data(), g.data(), count, rate, momentum));
  const char* cause =
      "momentumStep: its formula, its arguments, both stores, and that the grid is rounded up";
  expect("the velocity", count, v.download(), within(want.velocity, 1e-5, 1e-6), cause);
  return expect("the array of weights", count, w.download(), within(want.weights, 1e-5, 1e-6), cause);
}

// Takes a step on batches of these sizes, and compares how far each tensor has moved. A step moves a weight
// so little that a comparison of the weights themselves would pass almost anything.
void checkSteps(const Fixture& fixture, Report& report, Path path, const std::vector<int>& batches) {
  const State start = fixture.startWithBiases();
  const DeviceModel model(start);
  State want = start;
  Doubles gradients(kParameters);
  int first = 0;
  for (const int rows : batches) {
    const Images some = fixture.data.train.slice(first, rows);
    const DeviceImages images(some);
    trainStep(model.view(), images.batch(), path);
    referenceWithKernelsRelu(fixture, images, some, want.weights, gradients);
    referenceUpdate(want, gradients);
    first += rows;
  }

  Doubles got = model.weights.download();
  for (int i = 0; i < kParameters; ++i) {
    got[i] -= start.weights[i];
    want.weights[i] -= start.weights[i];
  }
  // A tensor that never moves spoils the later steps of the others, so it is the one to name.
  for (const Tensor& tensor : kTensors) {
    if (tensorOf(got, tensor) != Doubles(tensor.size(), 0.0)) continue;
    throw std::runtime_error(
        format("%s is never updated\n  look in %s at momentumStep, and at update()", tensor.name, __FILE__));
  }
  double share = 0;
  for (const Tensor& tensor : kTensors) {
    const Doubles movement = tensorOf(want.weights, tensor);
    const Wanted wanted = within(movement, 0, (1e-4 + 8 * fixture.operandError) * largest(movement));
    const Worst worst = expect(
        format("the movement of %s, in the %s step,", tensor.name, nameOf(path)), tensor.cols,
        tensorOf(got, tensor), wanted,
        "the kernels of any earlier case that fails, at momentumStep, and at the order of the calls: dH must "
        "not be computed after W2 has been updated");
    share = std::max(share, worst.share);
  }
  report.say(format(" %s steps on %d images: the worst movement used %.3f of its allowance", nameOf(path),
                    first, share));
  report.record("share_of_allowance", {share});
}

void caseStep(const Fixture& fixture, Report& report) {
  report.say("case 5 step: " + checkUpdate(fixture, 1024, kRate, kMomentum).text());
  report.say(" tolerance |got-ref| <= 1.0e-06 + 1.0e-05*|ref|");
  checkUpdate(fixture, 1031, 0.3f, 0.6f);  // a prime, which fills no block, and other arguments
  checkSteps(fixture, report, kFused, {kBatch, kBatch, kOddRows});
}

// ---- Cases 6 to 8: training -------------------------------------------------------------------------------
//
// Each begins with checked steps, where a wrong kernel is named. The trained weights are then scored by the
// reference, so that no verdict rests on the kernels' own word.

// A network that cannot learn 32 images by heart has a bug: the first thing to try on any new one.
void caseOverfit(const Fixture& fixture, Report& report) {
  constexpr int kRows = 32, kOverfitSteps = 200;
  constexpr double kGate = 0.01;  // the loss to get below
  checkSteps(fixture, report, kFused, {kRows});

  const Images some = fixture.data.train.slice(0, kRows);
  Training training(some, fixture.start(), kFused);
  while (training.step < kOverfitSteps) training.finishEpoch();
  const double loss = mean(referenceForward(training.weights(), some).loss.ofRows);
  report.say(format("case 6 overfit-32: loss after %d steps %.6f, gate %.3f", training.step, loss, kGate));
  report.record("loss", {loss});
  if (!(loss < kGate))
    throw trainingFailure(
        kFused, format("did not learn %d images: the loss is %.6f, not below %.3f", kRows, loss, kGate));
}

// Training is chaotic in float32: once rounding flips one ReLU, two right runs drift apart, and their
// accuracies can differ by several points. So the strict test is a short run: the kernels redo the end of the
// reference's, from its own weights and velocity. Returns their launches in a step.
int checkRedone(const Fixture& fixture, Report& report, Path path, const State& from) {
  constexpr double kGate = 1.0;  // points of test accuracy
  Training training(fixture.data.train, from, path);
  training.finishEpoch();
  const double got = accuracy(training.weights(), fixture.data.test), want = fixture.reference->accuracy;
  const double gap = std::fabs(got - want);
  const int steps = training.step - from.step;
  report.say(format(" %s, last %d steps from the reference's weights: %.2f percent, gap %.2f, gate %.1f",
                    nameOf(path), steps, got, gap, kGate));
  report.record(format("%s_redone.steps", nameOf(path)), {double(steps)});
  report.record(format("%s_redone.gap", nameOf(path)), {gap});
  if (gap <= kGate) return training.launchesPerStep;
  throw trainingFailure(
      path, format("redid the last %d steps badly: the test accuracy is %.2f, not %.2f +-%.1f", steps, got,
                   want, kGate));
}

// Reports a whole run from the initial weights, and tests its accuracy loosely.
void checkWholeRun(const Fixture& fixture, Report& report, const Training& run, const char* title) {
  constexpr double kShortfall = 5, kLeast = 70;
  const char* path = nameOf(run.path);
  const Doubles times = run.timedEpochs();
  double got = accuracy(run.weights(), fixture.data.test);
  report.say(format("%s: %zu timed epochs, mean %.3f ms (min %.3f, max %.3f), test accuracy %.2f percent",
                    title, times.size(), mean(times), *std::min_element(times.begin(), times.end()),
                    largest(times), got));
  report.say(
      format(" per step %.4f ms over %d steps per epoch", mean(times) / kStepsPerEpoch, kStepsPerEpoch));
  report.record(format("%s.epoch_ms", path), times);
  report.record(format("%s.us_per_step", path), {1000 * mean(times) / kStepsPerEpoch});
  report.record(format("%s.accuracy_percent", path), {got});

  const double want = fixture.reference->accuracy;
  const auto passes = [&] {
    report.say(format(" %s, free-running: %+.2f points from the reference, gate -%.1f and above %.0f percent",
                      path, got - want, kShortfall, kLeast));
    return got >= want - kShortfall && got > kLeast;
  };
  if (passes()) return;

  // Now and then a right run ends in a brief dip. So a second, from other weights, must fall short too.
  Training again(fixture.data.train, {widened(initialWeights(fixture.seed + 2))}, run.path);
  while (again.step < kSteps) again.finishEpoch();
  got = accuracy(again.weights(), fixture.data.test);
  if (!passes())
    throw trainingFailure(
        run.path, format("trained badly, twice: the test accuracy is %.2f, not near %.2f", got, want));
}

void caseTrain(const Fixture& fixture, Report& report) {
  checkSteps(fixture, report, kFused, {kTrainImages % kBatch});
  checkRedone(fixture, report, kFused, fixture.reference->beforeLastEpoch);
  if (kShortRuns) return report.say(" short runs, as with no GPU: the free-running epochs are left out");

  Training training(fixture.data.train, fixture.start(), kFused);
  while (training.step < kSteps) training.finishEpoch();
  checkWholeRun(fixture, report, training, "case 7 train");
}

// What fusing saves. The six kernels that it removes are so small that they cost little but their launches.
// Times differ from machine to machine, so they are reported and never gated.
void caseUnfused(const Fixture& fixture, Report& report) {
  const ReferenceRun& reference = *fixture.reference;
  checkSteps(fixture, report, kUnfused, {kBatch, kBatch, kOddRows});
  const int unfusedLaunches = checkRedone(fixture, report, kUnfused,
                                          kShortRuns ? reference.beforeLastSteps : reference.beforeLastEpoch);
  const int fusedLaunches = checkRedone(fixture, report, kFused, reference.beforeLastSteps);

  if (kShortRuns) {
    report.say(" short runs: no epoch is timed, since a CPU's time says nothing of a kernel's speed");
  } else {
    // The two take turns, so a GPU that warms up or slows down treats them alike.
    Training fused(fixture.data.train, fixture.start(), kFused);
    Training unfused(fixture.data.train, fixture.start(), kUnfused);
    while (fused.step < kSteps) {
      fused.finishEpoch();
      unfused.finishEpoch();
    }
    checkWholeRun(fixture, report, unfused, "case 8 perf-unfused");
    const double fusedTime = mean(fused.timedEpochs()), unfusedTime = mean(unfused.timedEpochs());
    report.say(format("naive / fused epoch time: %.3f (naive %.3f ms over fused %.3f ms)",
                      unfusedTime / fusedTime, unfusedTime, fusedTime));
    report.record("fused.epoch_ms", fused.timedEpochs());
    report.record("unfused_over_fused", {unfusedTime / fusedTime});
  }

  report.say(format("launches per step: fused %d, naive %d", fusedLaunches, unfusedLaunches));
  report.record("launches_per_step.fused", {double(fusedLaunches)});
  report.record("launches_per_step.unfused", {double(unfusedLaunches)});
  if (fusedLaunches >= unfusedLaunches) {
    throw std::runtime_error(
        format("the fused step takes %d launches and the unfused step %d; fused must take fewer\n"
               "  likely cause: gemm applies its epilogue in launches of its own",
               fusedLaunches, unfusedLaunches));
  }
}

struct Case {
  const char* name;
  void (*run)(const Fixture&, Report&);
  bool needsReference;
};

constexpr Case kCases[] = {
    {"onebatch-forward", caseOneBatchForward, false},  // needs gemm, in layout kAB, with its epilogue
    {"batch-forward", caseBatchForward, false},        // and the other layouts, addBias and reluForward
    {"loss-extreme", caseLossExtreme, false},          // softmaxCrossEntropy
    {"grad-check", caseGradients, false},              // reluBackward and columnSum
    {"step", caseStep, false},                         // momentumStep
    {"overfit-32", caseOverfit, false},
    {"train", caseTrain, true},
    {"perf-unfused", caseUnfused, true},
};

// ==== 7. --profile and main ================================================================================

// Trains for an epoch to warm up, and then for one inside the range that this command, on one line, captures:
//
//   nsys profile --trace=cuda,nvtx --sample=none --cpuctxsw=none --capture-range=nvtx
//     --nvtx-capture=profile-epoch --capture-range-end=stop -f true -o mlp ./mlp_train --profile
template <class TrainEpoch>
void profileSecondEpoch(const TrainEpoch& trainEpoch) {
#ifndef NVTX_VERSION
  std::fprintf(stderr, "this build has no NVTX, so a profiler will see no ranges\n");
#endif
  trainEpoch();
  const NvtxRange range("profile-epoch");
  trainEpoch();
}

std::string openingLines(const Fixture& fixture) {
  const Data& data = fixture.data;
  std::string text = format(
      "net %d-%d-%d, %d parameters, batch %d, lr %.2f, momentum %.2f, %d epochs, seed %s\n"
      "dataset: %s, %d train and %d held-out test images\ntrain class counts:",
      kPixels, kHidden, kClasses, kParameters, kBatch, kRate, kMomentum, kEpochs,
      std::to_string(fixture.seed).c_str(), data.name.c_str(), data.train.count(), data.test.count());
  for (int label = 0; label < kClasses; ++label)
    text += format(" %td", std::count(data.train.labels.begin(), data.train.labels.end(), label));
  return text;
}

std::string referenceLine(const ReferenceRun& run) {
  return format("float64 CPU reference: test accuracy %.2f percent", run.accuracy);
}

constexpr const char* kUsage =
    "Options:\n"
    "  --data DIR       the folder with the four IDX files (default: the nearest one named data)\n"
    "  --case LIST      run only these cases, by number or name, as in: --case 3,grad-check\n"
    "  --keep-going     go on after a case fails\n"
    "  --seed N         other weights, row order and test inputs\n"
    "  --verbose        print the measurements on stdout, among the verdicts\n"
    "  --profile        run no case; train one epoch inside the NVTX range profile-epoch\n"
    "  --engine NAME    what --profile runs: fused (the default) or unfused";

struct Options {
  std::string data = "data";
  std::vector<int> cases;  // from 1; empty for all
  uint64_t seed = kDefaultSeed;
  std::optional<Path> engine;
  bool keepGoing = false, verbose = false, profile = false, help = false;
};

std::vector<int> parseCases(const std::string& list) {
  std::vector<int> numbers;
  for (size_t first = 0, end = 0; first <= list.size(); first = end + 1) {
    end = std::min(list.find(',', first), list.size());
    const std::string word = list.substr(first, end - first);
    int number = 8;
    while (number > 0 && word != std::to_string(number) && word != kCases[number - 1].name) --number;
    if (number == 0) throw BadInput("there is no case '" + word + "'; --case takes 1 to 8, or their names");
    numbers.push_back(number);
  }
  return numbers;
}

Options parseOptions(const std::vector<std::string>& words) {
  Options options;
  const std::string home = words[0].substr(0, words[0].rfind('/') + 1);
  for (const std::string& folder : {home + "../data", options.data, home + "data"}) {  // the last found wins
    if (access((folder + "/.").c_str(), F_OK) == 0) options.data = folder;
  }
  for (size_t at = 1; at < words.size(); ++at) {
    const std::string flag = words[at].substr(0, words[at].find('='));
    const auto value = [&] {  // as --flag=value, or in the next word
      if (flag != words[at]) return words[at].substr(flag.size() + 1);
      if (++at == words.size()) throw BadInput(flag + " needs a value");
      return words[at];
    };
    if (flag == "--data") {
      options.data = value();
    } else if (flag == "--case") {
      for (const int number : parseCases(value())) options.cases.push_back(number);
    } else if (flag == "--seed") {
      const std::string text = value();
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), options.seed);
      if (error != std::errc() || *end != '\0') throw BadInput("--seed takes a whole number, not " + text);
    } else if (flag == "--engine") {
      const std::string name = value();
      if (name != "fused" && name != "unfused")
        throw BadInput("--engine takes fused or unfused, not " + name);
      options.engine = name == "fused" ? kFused : kUnfused;
    } else if (words[at] == "--keep-going") {
      options.keepGoing = true;
    } else if (words[at] == "--verbose") {
      options.verbose = true;
    } else if (words[at] == "--profile") {
      options.profile = true;
    } else if (words[at] == "--help") {
      options.help = true;
    } else {
      throw BadInput("unknown option " + words[at] + ". " + kUsage);
    }
  }
  if (options.engine && !options.profile) throw BadInput("--engine goes with --profile");
  if (options.profile && !options.cases.empty())
    throw BadInput("--profile runs no case, so it takes no --case");
  return options;
}

void printLine(FILE* stream, const std::string& line) {
  std::fprintf(stream, "%s\n", line.c_str());
  std::fflush(stream);
}

// Returns whether all the chosen cases passed.
bool runCases(Fixture& fixture, const Options& options, FILE* verdicts, FILE* measurements) {
  printLine(verdicts, openingLines(fixture));
  int run = 0, failed = 0;
  for (int number = 1; number <= 8 && (failed == 0 || options.keepGoing); ++number) {
    if (!options.cases.empty() && std::count(options.cases.begin(), options.cases.end(), number) == 0)
      continue;
    const Case& chosen = kCases[number - 1];
    if (chosen.needsReference && !fixture.reference) {
      fixture.reference = trainReference(fixture.data, fixture.seed);
      printLine(verdicts, referenceLine(*fixture.reference));
    }
    Report report;
    std::string failure;
    try {
      chosen.run(fixture, report);
    } catch (const std::exception& error) {
      failure = error.what();
    }
    const std::string title = format("case %d %s: ", number, chosen.name);
    for (const std::string& line : report.lines) printLine(measurements, line);
    if (!failure.empty()) printLine(stderr, title + failure);
    printLine(verdicts, title + (failure.empty() ? "passed" : "FAILED"));
    failed += int(!failure.empty());
    ++run;
    // After a kernel has crashed, every call to CUDA in this process fails, so no later case could be judged.
    if (failed > 0 && cudaDeviceSynchronize() != cudaSuccess) break;
  }
  const std::string some = format("%d of 8 cases run, all passed", run);
  printLine(verdicts, failed > 0              ? "at least one case failed"
                      : options.cases.empty() ? "all eight cases passed"
                                              : some);
  return failed == 0;
}

// The exit code is 0 if all passed, 1 if a case failed, 2 for a wrong flag or file, and 3 with no GPU to use.
int run(const std::vector<std::string>& words) {
  // Keep a copy of stdout for the verdicts, and point stdout itself at stderr, for a kernel's printf.
  FILE* verdicts = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  try {
    const Options options = parseOptions(words);
    if (options.help) {
      printLine(verdicts, kUsage);
      return 0;
    }
    Fixture fixture{options.seed, loadData(options.data, options.seed)};

    cudaDeviceProp gpu;
    if (const cudaError_t status = cudaGetDeviceProperties(&gpu, 0); status != cudaSuccess) {
      printLine(stderr, format("mlp_train: cannot use a GPU: %s. With none, build it by `make`.",
                               cudaGetErrorString(status)));
      return 3;
    }
    FILE* measurements = options.verbose ? verdicts : stderr;
    printLine(measurements, format("GPU: %s (compute capability %d.%d), %d SMs", gpu.name, gpu.major,
                                   gpu.minor, gpu.multiProcessorCount));
    if (!options.profile) return runCases(fixture, options, verdicts, measurements) ? 0 : 1;

    const Path path = options.engine.value_or(kFused);
    Training training(fixture.data.train, fixture.start(), path);
    profileSecondEpoch([&] { training.finishEpoch(); });
    printLine(verdicts, format("profile-only: captured one %s epoch after warm-up", nameOf(path)));
    return 0;
  } catch (const std::exception& error) {
    printLine(stderr, format("mlp_train: %s", error.what()));
    return dynamic_cast<const BadInput*>(&error) != nullptr ? 2 : 1;
  }
}

}  // namespace capstone

int main(int argc, char** argv) { return capstone::run({argv, argv + argc}); }
