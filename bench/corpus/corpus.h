// What the corpus's programs share. bench/estimates.py runs each on a GPU and under `nogpu analyze`.
//
//   program REPEATS [CASE ...]
//
// runs those cases, or all. A case is one launch: once to warm up, then REPEATS times in a row.
// Each prints its name and its mean time in microseconds.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

constexpr int K = 1024;
constexpr int M = K * K;

inline int blocksFor(int items, int each) { return (items + each - 1) / each; }

// The same number for the same index, on every machine.
inline unsigned scrambled(unsigned index) {
  index = (index ^ index >> 16) * 0x7feb352dU;
  index = (index ^ index >> 15) * 0x846ca68bU;
  return index ^ index >> 16;
}

inline float fraction(unsigned index) { return float(scrambled(index) >> 8) / (1 << 24); }

// The device memory of one case.
class Arrays {
 public:
  ~Arrays() {
    for (void* array : all_) cudaFree(array);
  }

  // For values that do not steer the kernel. As floats they are 0.011.
  template <class T = float>
  T* plain(size_t count) {
    void* array = nullptr;
    cudaMalloc(&array, count * sizeof(T));
    cudaMemset(array, 0x3c, count * sizeof(T));
    all_.push_back(array);
    return static_cast<T*>(array);
  }

  template <class T>
  T* copyOf(const std::vector<T>& values) {
    T* array = plain<T>(values.size());
    cudaMemcpy(array, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice);
    return array;
  }

  template <class T, class ValueAt>
  T* of(int count, ValueAt valueAt) {
    std::vector<T> values(count);
    for (int i = 0; i < count; ++i) values[i] = T(valueAt(i));
    return copyOf(values);
  }

  float* fractions(int count) { return of<float>(count, fraction); }
  int* below(int count, int limit) {
    return of<int>(count, [=](int i) { return scrambled(i) % limit; });
  }

 private:
  std::vector<void*> all_;
};

// A sparse matrix, as compressed rows.
struct Sparse {
  int *starts, *columns;
  float* values;

  template <class Length, class Column>
  Sparse(Arrays& arrays, int rows, Length length, Column column) {
    std::vector<int> first{0}, all;
    for (int row = 0; row < rows; ++row) {
      for (int j = 0, count = length(row); j < count; ++j) all.push_back(column(row, j, int(all.size())));
      first.push_back(int(all.size()));
    }
    starts = arrays.copyOf(first);
    columns = arrays.copyOf(all);
    values = arrays.plain(all.size());
  }
};

class Cases {
 public:
  Cases(int argc, char** argv)
      : repeats_(argc > 1 ? std::stoi(argv[1]) : 1), chosen_(argv + std::min(argc, 2), argv + argc) {}

  // `prepare` takes arrays, and returns the launch. A cold case finds none of its data in the L2 cache.
  template <class Prepare>
  void add(const std::string& kernel, int size, Prepare prepare, bool cold = false) const {
    const std::string name = kernel + (cold ? "-cold/" : "/") + std::to_string(size);
    if (!chosen_.empty() && std::count(chosen_.begin(), chosen_.end(), name) == 0) return;
    Arrays arrays;
    const auto launch = prepare(arrays);
    float* other = cold ? arrays.plain(32 * M) : nullptr;
    const auto evict = [&] { cold ? void(cudaMemsetAsync(other, 0, 128 * M)) : void(); };
    launch();
    const float both = microseconds([&] { evict(), launch(); });
    std::printf("%s %.2f\n", name.c_str(), both - (cold ? microseconds(evict) : 0));
    if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
      std::fprintf(stderr, "%s: %s\n", name.c_str(), cudaGetErrorString(error));
      std::exit(1);
    }
  }

 private:
  template <class Work>
  float microseconds(Work work) const {
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaEventRecord(start);
    for (int i = 0; i < repeats_; ++i) work();
    cudaEventRecord(end);
    cudaEventSynchronize(end);
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, start, end);
    cudaEventDestroy(start);
    cudaEventDestroy(end);
    return 1000 * milliseconds / float(repeats_);
  }

  int repeats_;
  std::vector<std::string> chosen_;
};

// CASE("name", size, statements that make arrays from `a`, and then `RUN(the launch)`).
#define CASE(name, size, ...) cases.add(name, size, [&]([[maybe_unused]] Arrays& a) { __VA_ARGS__; })
#define COLD_CASE(name, size, ...) \
  cases.add(                       \
      name, size, [&](Arrays& a) { __VA_ARGS__; }, true)
#define RUN(...) return [=] { __VA_ARGS__; }
#define THREAD int(blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS int(gridDim.x * blockDim.x)
#define ROW int(blockIdx.y * blockDim.y + threadIdx.y)
