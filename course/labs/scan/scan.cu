// Lab 4: the running totals of an array. It is about results that depend on other blocks' results.
//
//   nogpu check scan.cu      with no GPU; it also finds races and stray accesses
//   nvcc -std=c++17 -O3 -arch=sm_75 scan.cu && ./a.out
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
// ---- begin section scan: an inclusive prefix sum ----------------------------------------------------------

// to[i] = from[i] + from[i - distance], or just from[i] where there is no such entry.
//
// One thread owns one entry of `to`. It must be another array than `from`, which other threads still read.
__global__ void addEarlierKernel(const int* from, int* to, int n, int distance) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = i >= distance ? from[i] + from[i - distance] : from[i];
}

// totals[i] = values[0] + ... + values[i]. `scratch` has room for n ints, for any use. n is at least 1.
//
// After the launch for a distance d, each entry is the sum of the 2 d values that end with it.
void scan(const int* values, int* totals, int* scratch, int n) {
  const int* from = values;
  for (int distance = 1; distance < n; distance *= 2) {
    int* to = from == totals ? scratch : totals;
    addEarlierKernel<<<(n + 255) / 256, 256>>>(from, to, n, distance);
    from = to;
  }
  if (from != totals) cudaMemcpy(totals, from, n * sizeof(int), cudaMemcpyDeviceToDevice);
}

// ---- end section scan -------------------------------------------------------------------------------------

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

void checkTotals(int n, int step = 1) {
  const std::vector<int> values = randoms(n, 100, step);
  std::vector<int> wanted = values;
  for (int i = 1; i < n; ++i) wanted[i] += wanted[i - 1];

  constexpr int kBefore = 123456789;  // what the totals and the scratch hold before the call
  const std::vector<int> unwritten(n, kBefore);
  const DeviceArray<int> deviceValues(values), totals(unwritten), scratch(unwritten);
  callYours([&] { scan(deviceValues.data, totals.data, scratch.data, n); });
  const std::vector<int> got = totals.download();
  expect("totals", got, wanted, [&](size_t i) {
    if (got[i] == kBefore) return "nothing is stored there";
    if (got[i] == wanted[i] - values[i]) return "the entry's own value is left out; this scan is inclusive";
    if (i >= 32 && i % 32 == 0)
      return "a warp or a block starts here, and needs the sum of just those before it; or the last step is "
             "missing";
    return "a step adds the wrong neighbour, or the result is left in the scratch";
  });
}

const std::vector<Case> kCases = {
    {"one-warp", [] { checkTotals(32); }},
    {"one-block", [] { checkTotals(256); }},
    {"ragged", [] { checkTotals(2501, -1); }},
    {"tiny", [] { checkTotals(1), checkTotals(2); }},
    {"long", [] { checkTotals(20011); }},
    {"speed", [] { checkTotals(70001); }},  // over 256 blocks of 256
};

}  // namespace lab

int main(int argc, char** argv) { return lab::runCases(lab::kCases, argc, argv); }
