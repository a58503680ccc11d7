// Lab 2: adds up an array. It is about threads that must combine their results.
//
//   nogpu check reduction.cu      with no GPU; it also finds races and stray accesses
//   nvcc -std=c++17 -O3 -arch=sm_75 reduction.cu && ./a.out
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

constexpr int kSectionLine = __LINE__ + 1;  // for messages
// ---- begin section sum: a reduction -----------------------------------------------------------------------

// *total += values[i], for i from 0 to n - 1.
//
// One thread owns one value. All of them add to one place, so the addition must be atomic.
__global__ void sumKernel(const float* values, float* total, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(total, values[i]);
}

// *total = the sum of the n values. It may hold anything beforehand. n is at least 1.
void sum(const float* values, float* total, int n) {
  cudaMemset(total, 0, sizeof(float));
  sumKernel<<<(n + 255) / 256, 256>>>(values, total, n);
}

// ---- end section sum --------------------------------------------------------------------------------------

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

void checkTotal(int n, float step = 0.25f) {
  const std::vector<float> values = randoms(n, 8, step);
  float wanted = 0;
  for (const float value : values) wanted += value;

  constexpr float kBefore = 0.125f;  // what the total holds before the call: no sum of quarters ends like it
  const DeviceArray<float> deviceValues(values), total({kBefore});
  callYours([&] { sum(deviceValues.data, total.data, n); });
  const std::vector<float> got = total.download();
  expect("total", got, {wanted}, [&](size_t) {
    if (got[0] == 0 || got[0] == kBefore) return "nothing is added to the total";
    if (got[0] == wanted + kBefore) return "the total is not cleared before the kernel adds to it";
    if (std::fabs(got[0]) < std::fabs(wanted))
      return "some values are left out: by the grid, by a step of the tree, or by a += that is not atomic";
    return "some values are counted twice, or one that was never written is counted";
  });
}

const std::vector<Case> kCases = {
    {"one-block", [] { checkTotal(256); }},       {"many-blocks", [] { checkTotal(16384); }},
    {"ragged", [] { checkTotal(1003, -0.25f); }},  // the last warp is not full
    {"one-value", [] { checkTotal(1); }},         {"long", [] { checkTotal(70001); }},
    {"speed", [] { checkTotal(500009); }},
};

}  // namespace lab

int main(int argc, char** argv) { return lab::runCases(lab::kCases, argc, argv); }
