// Counter-based random numbers: each is a pure function of a stream and an index, so any thread of
// any device can draw any of them, and a resumed run needs no generator state.
#pragma once

#include <cstdint>
#include <numeric>
#include <string_view>
#include <utility>
#include <vector>

#include "arithmetic.h"

namespace mlp {

// The splitmix64 output for state x.
MLP_HOST_DEVICE uint64_t mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15ULL;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

MLP_HOST_DEVICE uint64_t randomBits(uint64_t stream, uint64_t index) {
  return mix(stream * 0x2545f4914f6cdd1dULL + index);
}

// In [0, 1).
MLP_HOST_DEVICE double randomFraction(uint64_t stream, uint64_t index) {
  return double(randomBits(stream, index) >> 11) * 0x1p-53;
}

// In [-1, 1].
MLP_HOST_DEVICE float uniform(uint64_t stream, uint64_t index) {
  return float(exact::fma(2.0, randomFraction(stream, index), -1.0));
}

// A Fisher-Yates shuffle of 0 .. count-1.
inline std::vector<int> shuffledIndices(int count, uint64_t stream) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int i = count - 1; i >= 1; --i) std::swap(order[i], order[mix(stream + i) % uint64_t(i + 1)]);
  return order;
}

inline uint64_t hashOf(std::string_view text, uint64_t hash = 0) {
  for (const char c : text) hash = mix(hash + uint8_t(c));
  return hash;
}

}  // namespace mlp
