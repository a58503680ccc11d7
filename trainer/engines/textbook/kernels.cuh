// The kernels of the `fused` and `unfused` engines. They have the design of the capstone's, whose comments
// explain it. These also serve float64, and spell out each rounding and the order of each sum, so that they
// give the bits of every other engine. There is no include guard: kernels.cu compiles this twice.

constexpr int kTile = 16;

constexpr int kPaddedTile = kTile + 2;  // spares the transposing store its bank conflicts

// This thread's entry of the 16 x 16 that start at (top, left) of `matrix`, or of its transpose.
template <bool kTransposed, class T>
__device__ T fetch(Matrix<const T> matrix, int top, int left) {
  const int row = (kTransposed ? left : top) + threadIdx.y;
  const int col = (kTransposed ? top : left) + threadIdx.x;
  return row < matrix.rows && col < matrix.cols ? matrix(row, col) : T(0);
}

// out = epilogue(a b), with either operand transposed. The sum is cut as one of wholeDepth terms is, which
// is its own depth except in the gradient of a short batch.
template <Layout kLayout, class T>
__global__ void gemmKernel(Matrix<const T> a, Matrix<const T> b, Matrix<T> out, Epilogue<T> epilogue,
                           int wholeDepth) {
  constexpr bool kAt = kLayout == Layout::kAtB;
  constexpr bool kBt = kLayout == Layout::kABt;
  __shared__ T tileA[kTile][kAt ? kPaddedTile : kTile];
  __shared__ T tileB[kTile][kBt ? kPaddedTile : kTile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int top = blockIdx.x * kTile;
  const int left = blockIdx.y * kTile;
  const int depth = kAt ? a.rows : a.cols;

  T nextA = fetch<kAt>(a, top, 0);
  T nextB = fetch<kBt>(b, 0, left);
  T sum = 0;
  for (int first = 0; first < depth; first += segmentLength(wholeDepth)) {
    const int end = lesser(first + segmentLength(wholeDepth), depth);
    T segmentSum = 0;
    for (int k = first; k < end; k += kTile) {
      (kAt ? tileA[x][y] : tileA[y][x]) = nextA;
      (kBt ? tileB[x][y] : tileB[y][x]) = nextB;
      __syncthreads();  // the tiles are whole before anyone reads them
      nextA = fetch<kAt>(a, top, k + kTile);
      nextB = fetch<kBt>(b, k + kTile, left);
      for (int i = 0; i < kTile; ++i) segmentSum = exact::fma(tileA[y][i], tileB[i][x], segmentSum);
      __syncthreads();  // and everyone has read them before they are overwritten
    }
    sum += segmentSum;
  }

  const int row = top + y;
  const int col = left + x;
  if (row < out.rows && col < out.cols) {
    if (epilogue.bias != nullptr) sum += epilogue.bias[col];
    if (epilogue.relu && sum < 0) sum = 0;
    out(row, col) = sum;
  }
}

template <class T>
void gemm(Layout layout, Matrix<const T> a, Matrix<const T> b, Matrix<T> out, Epilogue<T> epilogue,
          int wholeDepth) {
  const dim3 grid(ceilDiv(out.rows, kTile), ceilDiv(out.cols, kTile));  // only x may pass 65,535
  const dim3 block(kTile, kTile);
  if (layout == Layout::kAB) LAUNCH(gemmKernel<Layout::kAB>, grid, block, a, b, out, epilogue, wholeDepth);
  if (layout == Layout::kAtB) LAUNCH(gemmKernel<Layout::kAtB>, grid, block, a, b, out, epilogue, wholeDepth);
  if (layout == Layout::kABt) LAUNCH(gemmKernel<Layout::kABt>, grid, block, a, b, out, epilogue, wholeDepth);
}

// values(r, c) += bias[c].
template <class T>
__global__ void addBiasKernel(Matrix<T> values, const T* bias) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < values.size()) values.data[i] += bias[i % values.cols];
}

template <class T>
void addBias(Matrix<T> values, const T* bias) {
  LAUNCH(addBiasKernel, ceilDiv(values.size(), 256), 256, values, bias);
}

// values = max(values, 0).
template <class T>
__global__ void reluForwardKernel(Matrix<T> values) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < values.size() && values.data[i] < 0) values.data[i] = 0;
}

// Zeroes the gradient of each unit that was off.
template <class T>
__global__ void reluBackwardKernel(Matrix<const T> activations, Matrix<T> gradients) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < gradients.size()) gradients.data[i] = activations.data[i] > 0 ? gradients.data[i] : T(0);
}

template <class T>
void reluForward(Matrix<T> values) {
  LAUNCH(reluForwardKernel, ceilDiv(values.size(), 256), 256, values);
}

template <class T>
void reluBackward(Matrix<const T> activations, Matrix<T> gradients) {
  LAUNCH(reluBackwardKernel, ceilDiv(gradients.size(), 256), 256, activations, gradients);
}

// Each step swaps values with the lane `distance` away, so all 32 lanes end with the result.
template <class T>
__device__ T warpMax(T value) {
  for (int distance = 16; distance > 0; distance /= 2)
    value = greater(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

template <class T>
__device__ T warpSum(T value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

// losses[r] = -log softmax(logits[r])[labels[r]], and gradients = d(the mean of those) / d(logits).
template <class T>
__global__ void softmaxCrossEntropyKernel(Matrix<const T> logits, const int* labels, T* losses,
                                          Matrix<T> gradients) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  const int lane = threadIdx.x;
  if (row >= logits.rows) return;  // the whole warp leaves, so no shuffle misses a lane

  T top = logits(row, 0);
  for (int c = lane; c < logits.cols; c += 32) top = greater(top, logits(row, c));
  top = warpMax(top);

  T sum = 0;
  for (int c = lane; c < logits.cols; c += 32) sum += exact::flooredExp(logits(row, c) - top);
  sum = warpSum(sum);

  const int label = labels[row];
  if (lane == 0) losses[row] = exact::log(sum) - (logits(row, label) - top);
  for (int c = lane; c < logits.cols; c += 32) {
    const T probability = exact::flooredExp(logits(row, c) - top) / sum;
    gradients(row, c) = exact::flushTiny((probability - T(c == label)) * (T(1) / T(logits.rows)));
  }
}

template <class T>
void softmaxCrossEntropy(Matrix<const T> logits, const int* labels, T* losses, Matrix<T> gradients) {
  const dim3 block(32, 4);
  LAUNCH(softmaxCrossEntropyKernel, ceilDiv(logits.rows, block.y), block, logits, labels, losses, gradients);
}

// sums[c] = the sum of column c.
template <class T>
__global__ void columnSumKernel(Matrix<const T> values, T* sums, int wholeDepth) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (col >= values.cols) return;
  T sum = 0;
  for (int first = 0; first < values.rows; first += segmentLength(wholeDepth)) {
    const int end = lesser(first + segmentLength(wholeDepth), values.rows);
    T segmentSum = 0;
    MLP_UNROLL_BY(16)  // so that 16 loads are on their way at once
    for (int row = first; row < end; ++row) segmentSum += values(row, col);
    sum += segmentSum;
  }
  sums[col] = sum;
}

template <class T>
void columnSum(Matrix<const T> values, T* sums, int wholeDepth) {
  LAUNCH(columnSumKernel, ceilDiv(values.cols, 64), 64, values, sums, wholeDepth);
}

// velocity = momentum * velocity - rate * gradient, and then weight += velocity.
template <class T>
__global__ void momentumStepKernel(T* weights, T* velocity, const T* gradients, int count, T rate,
                                   T momentum) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  const T moved = exact::flushTiny(exact::fma(momentum, velocity[i], -exact::mul(rate, gradients[i])));
  velocity[i] = moved;
  weights[i] += moved;
}

template <class T>
void momentumStep(T* weights, T* velocity, const T* gradients, int count, T rate, T momentum) {
  LAUNCH(momentumStepKernel, ceilDiv(count, 256), 256, weights, velocity, gradients, count, rate, momentum);
}

template <class T>
Kernels<T> table() {
  return {gemm<T>,      addBias<T>,     reluForward<T>, reluBackward<T>, softmaxCrossEntropy<T>,
          columnSum<T>, momentumStep<T>};
}
