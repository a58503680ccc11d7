// A gradient's squared length on the CPU, in the order of long_sum.h.
#pragma once

#include <functional>
#include <vector>

#include "base/threads.h"
#include "long_sum.h"

namespace mlp {

// The sum of term(value) over up to a chunk of values.
template <class T, class Term>
T sumOfChunk(const T* values, int count, Term term) {
  T lanes[tensor::kLanes] = {};
  for (int first = 0; first < count; first += tensor::kLanes) {
    const int used = lesser(count - first, int(tensor::kLanes));
    for (int lane = 0; lane < used; ++lane) lanes[lane] += term(values[first + lane]);
  }
  return tensor::foldLanes(std::plus<T>(), lanes, tensor::kLanes, 1);
}

// For at least one value.
template <class T>
T sumOfSquares(ThreadPool& threads, const T* values, size_t count) {
  const auto termsOf = [&](size_t chunk) {
    return int(lesser<size_t>(count - chunk * tensor::kChunk, tensor::kChunk));
  };
  std::vector<T> sums(ceilDiv(count, tensor::kChunk));
  threads.forEach(int(sums.size()), [&](size_t chunk) {
    sums[chunk] =
        sumOfChunk(values + chunk * tensor::kChunk, termsOf(chunk), [](T x) { return exact::mul(x, x); });
  });
  for (count = sums.size(); count > 1; count = ceilDiv(count, tensor::kChunk)) {
    for (size_t chunk = 0; chunk * tensor::kChunk < count; ++chunk)
      sums[chunk] = sumOfChunk(&sums[chunk * tensor::kChunk], termsOf(chunk), [](T x) { return x; });
  }
  return sums[0];
}

}  // namespace mlp
