// Lab 6: multiplies a sparse matrix by a vector. It is about rows of uneven length, and coalesced loads.
//
//   nogpu check spmv.cu      with no GPU; it also finds races and stray accesses
//   nvcc -std=c++17 -O3 -arch=sm_75 spmv.cu && ./a.out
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

// A matrix in CSR form (compressed sparse rows), in device memory. It keeps only the entries that are not
// zero. Those of row r are values[k], in column columns[k], for k from starts[r] to starts[r + 1] - 1.
struct Csr {
  int rows;
  const int* starts;  // rows + 1 of them
  const int* columns;
  const float* values;
};

constexpr int kSectionLine = __LINE__ + 1;  // for messages
// ---- begin section spmv: a sparse matrix-vector product ---------------------------------------------------

// y[r] = the sum over row r of each entry times the x of its column.
//
// One thread owns one row. An empty row has a sum too: zero.
__global__ void spmvKernel(Csr matrix, const float* x, float* y) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= matrix.rows) return;
  float sum = 0;
  for (int k = matrix.starts[row]; k < matrix.starts[row + 1]; ++k)
    sum += matrix.values[k] * x[matrix.columns[k]];
  y[row] = sum;
}

// y = matrix x. There is at least one row, and y may hold anything beforehand.
void spmv(Csr matrix, const float* x, float* y) {
  spmvKernel<<<(matrix.rows + 255) / 256, 256>>>(matrix, x, y);
}

// ---- end section spmv -------------------------------------------------------------------------------------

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

// Each row has from `shortest` to `longest` entries, in rising columns.
void checkProduct(int rows, int shortest, int longest) {
  constexpr int kWidestGap = 4;  // between the columns of neighbouring entries
  std::vector<int> starts = {0}, columns;
  for (const int drawn : randoms(rows, longest - shortest + 1, 1)) {
    int column = -1;
    for (const int gap : randoms(shortest + drawn - 1, kWidestGap, 1)) columns.push_back(column += gap);
    starts.push_back(int(columns.size()));
  }
  const std::vector<float> values = randoms(columns.size(), 16, -0.25f);
  const std::vector<float> x = randoms(size_t(longest) * kWidestGap, 16, 0.25f);
  std::vector<float> wanted(rows);
  for (int k = 0, row = 0; k < starts.back(); ++k) {
    while (k == starts[row + 1]) ++row;
    wanted[row] += values[k] * x[columns[k]];
  }

  const DeviceArray<int> deviceStarts(starts), deviceColumns(columns);
  const DeviceArray<float> deviceValues(values), deviceX(x), y(std::vector<float>(rows, NAN));
  callYours([&] {
    spmv({rows, deviceStarts.data, deviceColumns.data, deviceValues.data}, deviceX.data, y.data);
  });
  const std::vector<float> got = y.download();
  expect("y", got, wanted, [&](size_t row) {
    if (starts[row] == starts[row + 1]) return "this row is empty, and its zero must be stored too";
    if (std::isnan(got[row])) return "nothing is stored there, or the sum is added to what y held before";
    return "look at both ends of the row, that x goes by the entry's column, and that every lane's sum "
           "counts";
  });
}

const std::vector<Case> kCases = {
    {"even-rows", [] { checkProduct(256, 8, 8); }},     {"ragged", [] { checkProduct(1003, 1, 40); }},
    {"empty-rows", [] { checkProduct(301, 0, 2); }},    {"one-entry", [] { checkProduct(1, 1, 1); }},
    {"long-rows", [] { checkProduct(7, 1100, 3000); }},  // longer than a block
    {"speed", [] { checkProduct(2003, 1, 400); }},
};

}  // namespace lab

int main(int argc, char** argv) { return lab::runCases(lab::kCases, argc, argv); }
