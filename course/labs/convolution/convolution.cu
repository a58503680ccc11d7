// Lab 5: filters an image. It is about two-dimensional grids, and using each load many times.
//
//   nogpu check convolution.cu      with no GPU; it also finds races and stray accesses
//   nvcc -std=c++17 -O3 -arch=sm_75 convolution.cu && ./a.out
//
// The marked section is yours, and README.md is its lesson. The rest of the file checks it.

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

constexpr int kRadius = 4;
constexpr int kSide = 2 * kRadius + 1;  // the filter is kSide x kSide

constexpr int kSectionLine = __LINE__ + 1;  // for messages
// ---- begin section convolve: a 2-D convolution ------------------------------------------------------------

// out(row, col) = the sum over r and c of filter(r, c) * image(row + r - kRadius, col + c - kRadius), where a
// pixel outside the image is zero. All three are row-major: image(row, col) is image[row * width + col].
//
// One thread owns one pixel of `out`. x runs along a row, so a warp reads neighbouring pixels.
__global__ void convolveKernel(const float* image, const float* filter, float* out, int height, int width) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= height || col >= width) return;
  float sum = 0;
  for (int r = 0; r < kSide; ++r) {
    for (int c = 0; c < kSide; ++c) {
      const int y = row + r - kRadius;
      const int x = col + c - kRadius;
      if (y >= 0 && y < height && x >= 0 && x < width) sum += filter[r * kSide + c] * image[y * width + x];
    }
  }
  out[row * width + col] = sum;
}

// `out` has the image's size, which is at least 1 x 1. It may hold anything beforehand.
void convolve(const float* image, const float* filter, float* out, int height, int width) {
  const dim3 block(16, 16);
  const dim3 grid((width + 15) / 16, (height + 15) / 16);
  convolveKernel<<<grid, block>>>(image, filter, out, height, width);
}

// ---- end section convolve ---------------------------------------------------------------------------------

// ==== Tools for the cases: the same in every lab ===========================================================

namespace lab {  // so that no name below can clash with one of yours

// CUDA reports an error only through a call's result.
void require(cudaError_t status, const std::string& meaning = "") {
  if (status != cudaSuccess) throw std::runtime_error(meaning + cudaGetErrorString(status));
}

// A copy of a vector in device memory, which frees itself.
template <class T>
struct DeviceArray {
  T* data = nullptr;
  size_t count;

  explicit DeviceArray(const std::vector<T>& values) : count(values.size()) {
    require(cudaMalloc(&data, count * sizeof(T)));
    require(cudaMemcpy(data, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
  }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data); }

  std::vector<T> download() const {
    std::vector<T> values(count);
    require(cudaMemcpy(values.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }
};

unsigned long long seed = 1;
bool timed = false;

// Random numbers: `step` times 1 to `steps`. With quarters or whole numbers, sums are exact in any order.
template <class T>
std::vector<T> randoms(size_t count, int steps, T step) {
  std::vector<T> values(count);
  for (T& value : values) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    value = T(T(1 + (seed >> 33) % steps) * step);
  }
  return values;
}

// Calls your function. A launch returns before its kernel has run, so --time has the GPU note the times.
template <class Call>
void callYours(Call call) {
  call();
  require(cudaGetLastError(), "CUDA refused a call; a launch needs a block or more, of 1 to 1,024 threads: ");
  require(cudaDeviceSynchronize(), "a kernel crashed: ");
  if (!timed) return;
  constexpr int kRounds = 21, kCalls = 50;
  cudaEvent_t start, stop;
  require(cudaEventCreate(&start));
  require(cudaEventCreate(&stop));
  float milliseconds[kRounds];
  for (float& elapsed : milliseconds) {
    require(cudaEventRecord(start));
    for (int i = 0; i < kCalls; ++i) call();
    require(cudaEventRecord(stop));
    require(cudaEventSynchronize(stop));
    require(cudaEventElapsedTime(&elapsed, start, stop));
  }
  std::sort(milliseconds, milliseconds + kRounds);
  std::fprintf(stderr, "time: %.2f us\n", 1000 * milliseconds[kRounds / 2] / kCalls);
}

// Fails the case unless the two are equal, which a NaN never is. likelyCause(i) explains a wrong entry.
template <class T, class Cause>
void expect(const char* name, const std::vector<T>& got, const std::vector<T>& wanted, Cause likelyCause) {
  const size_t i = std::mismatch(got.begin(), got.end(), wanted.begin()).first - got.begin();
  if (i == got.size()) return;
  char text[500];
  std::snprintf(text, sizeof text, "%s[%zu] of %zu is %.9g, and should be %.9g\n  likely cause: %s", name, i,
                got.size(), double(got[i]), double(wanted[i]), likelyCause(i));
  throw std::runtime_error(text);
}

struct Case {
  const char* name;
  void (*run)();  // passes by returning, and fails by throwing
};

// Runs the case that --case names, or else all but the last, which is for speed. Returns the exit code.
int runCases(const std::vector<Case>& cases, int argc, char** argv) {
  size_t first = 1, last = cases.size() - 1;
  unsigned long long firstSeed = seed;
  for (int i = 1; i < argc; ++i) {
    const std::string flag = argv[i];
    if (flag == "--time") {
      timed = true;
    } else if (flag == "--seed" && ++i < argc) {
      firstSeed = std::strtoull(argv[i], nullptr, 10);
    } else {
      first = last = flag == "--case" && ++i < argc ? std::strtoul(argv[i], nullptr, 10) : 0;
      if (first >= 1 && first <= cases.size()) continue;
      std::fprintf(stderr, "usage: %s [--case 1..%zu] [--seed N] [--time]\n", argv[0], cases.size());
      return 2;
    }
  }
  if (const cudaError_t status = cudaDeviceSynchronize(); status != cudaSuccess) {
    std::fprintf(stderr, "cannot use a GPU: %s. `nogpu run` needs none.\n", cudaGetErrorString(status));
    return 3;
  }
  for (size_t number = first; number <= last; ++number) {
    const Case& chosen = cases[number - 1];
    seed = firstSeed + number;
    try {
      chosen.run();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "%s:%d: %s\n", __FILE__, kSectionLine, error.what());
      std::printf("case %zu %s: FAILED\n", number, chosen.name);
      return 1;
    }
    std::printf("case %zu %s: passed\n", number, chosen.name);
    std::fflush(stdout);
  }
  return 0;
}

// ==== The cases ============================================================================================

// Adds up a shifted copy of the image for each weight.
std::vector<float> filtered(const std::vector<float>& image, const std::vector<float>& filter, int width) {
  const int height = int(image.size()) / width;
  std::vector<float> out(image.size());
  for (int at = 0; at < kSide * kSide; ++at) {
    const int down = at / kSide - kRadius, right = at % kSide - kRadius;
    for (int row = std::max(0, -down); row < std::min(height, height - down); ++row) {
      for (int col = std::max(0, -right); col < std::min(width, width - right); ++col)
        out[row * width + col] += filter[at] * image[(row + down) * width + col + right];
    }
  }
  return out;
}

void checkImage(int height, int width) {
  const std::vector<float> image = randoms(size_t(height) * width, 100, 0.25f);
  const std::vector<float> filter = randoms(kSide * kSide, 16, -0.25f);

  const DeviceArray<float> deviceImage(image), deviceFilter(filter),
      out(std::vector<float>(image.size(), NAN));
  callYours([&] { convolve(deviceImage.data, deviceFilter.data, out.data, height, width); });
  const std::vector<float> got = out.download();
  expect("out", got, filtered(image, filter, width), [&](size_t i) {
    if (std::isnan(got[i]))
      return "nothing is stored there: round the grid up, with the width on x and the height on y";
    if (got == filtered(image, {filter.rbegin(), filter.rend()}, width))
      return "the filter is turned round; here filter(0, 0) meets the pixel above and to the left";
    return "a term is missing or comes from the wrong pixel: look at the loops' ends, at the zeros on all "
           "four "
           "sides, and that a row is `width` long";
  });
}

const std::vector<Case> kCases = {
    {"square", [] { checkImage(32, 32); }},  {"wide", [] { checkImage(32, 96); }},
    {"ragged", [] { checkImage(75, 37); }},                       // no side fills a block
    {"one-pixel", [] { checkImage(1, 1); }}, {"thin", [] { checkImage(3, 301); }},  // lower than the filter
    {"speed", [] { checkImage(500, 510); }},
};

}  // namespace lab

int main(int argc, char** argv) { return lab::runCases(lab::kCases, argc, argv); }
