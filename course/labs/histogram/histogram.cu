// Lab 3: counts the bytes of a text. It is about atomics, and what they cost when threads collide.
//
//   nogpu check histogram.cu      with no GPU; it also finds races and stray accesses
//   nvcc -std=c++17 -O3 -arch=sm_75 histogram.cu && ./a.out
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

constexpr int kBins = 256;  // one for each value of a byte

constexpr int kSectionLine = __LINE__ + 1;  // for messages
// ---- begin section histogram: counting bytes --------------------------------------------------------------

// counts[b] += how many of the n bytes are b.
//
// One thread owns one byte. Any other thread may have the same value, so the addition must be atomic.
__global__ void histogramKernel(const unsigned char* bytes, int* counts, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&counts[bytes[i]], 1);
}

// counts[b] = how many of the n bytes are b. The kBins counts may hold anything beforehand. n is at least 1.
void histogram(const unsigned char* bytes, int* counts, int n) {
  cudaMemset(counts, 0, kBins * sizeof(int));
  histogramKernel<<<(n + 255) / 256, 256>>>(bytes, counts, n);
}

// ---- end section histogram --------------------------------------------------------------------------------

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

// The bytes take `kinds` different values, from `lowest` on.
void checkCounts(int n, int lowest, int kinds) {
  std::vector<unsigned char> bytes;
  for (const int drawn : randoms(n, kinds, 1))
    bytes.push_back(static_cast<unsigned char>(lowest + drawn - 1));
  std::vector<int> wanted(kBins);
  for (const unsigned char byte : bytes) ++wanted[byte];

  constexpr int kBefore = 1000000;  // what each count holds before the call
  const DeviceArray<unsigned char> deviceBytes(bytes);
  const DeviceArray<int> counts(std::vector<int>(kBins, kBefore));
  callYours([&] { histogram(deviceBytes.data, counts.data, n); });
  const std::vector<int> got = counts.download();
  expect("counts", got, wanted, [&](size_t bin) {
    if (got[bin] == wanted[bin] + kBefore)
      return "this count is not cleared; cudaMemset takes a size in bytes";
    if (got == std::vector<int>(kBins)) return "nothing is counted";
    if (got[bin] < wanted[bin]) return "some bytes are left out: by the grid, or by a += that is not atomic";
    return "some bytes are counted twice or in the wrong bin, or a block's own counts are not cleared";
  });
}

const std::vector<Case> kCases = {
    {"letters", [] { checkCounts(1024, 'a', 26); }},
    {"every-byte", [] { checkCounts(16384, 0, 256); }},  // those above 127 too
    {"ragged", [] { checkCounts(5003, 0, 256); }},
    {"one-byte", [] { checkCounts(1, 255, 1); }},
    {"all-alike", [] { checkCounts(70001, 0, 1); }},  // more than 16 bits can count
    {"speed", [] { checkCounts(500009, 'a', 26); }},
};

}  // namespace lab

int main(int argc, char** argv) { return lab::runCases(lab::kCases, argc, argv); }
