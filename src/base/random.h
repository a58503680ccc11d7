// Counter-based random numbers: each is a pure function of a stream and an index, so any thread of
// any device can draw any of them, and a resumed run needs no generator state.
#pragma once

#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "arithmetic.h"

namespace mlp {

// The splitmix64 output for state x.
MLP_SHARED uint64_t mix(uint64_t x) {
  x += 0x9e3779b97f4a7c15ULL;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31);
}

MLP_SHARED uint64_t randomBits(uint64_t stream, uint64_t index) {
  return mix(stream * 0x2545f4914f6cdd1dULL + index);
}

// In [0, 1).
MLP_SHARED double randomFraction(uint64_t stream, uint64_t index) {
  return double(randomBits(stream, index) >> 11) * 0x1p-53;
}

// In [-1, 1].
MLP_SHARED float uniform(uint64_t stream, uint64_t index) {
  return float(exact::fma(2.0, randomFraction(stream, index), -1.0));
}

// What a seed's streams are for. The capstone fixes its own: seed + 7 + layer for the weights.
enum class Purpose : uint8_t { kEpochOrder = 1, kDropout, kValidation, kSampling, kThreadOrder };

MLP_SHARED uint64_t streamFor(uint64_t seed, Purpose purpose, uint64_t index = 0) {
  return randomBits(mix(seed) + uint64_t(purpose), index);
}

// A Fisher-Yates shuffle of 0 .. count-1.
inline std::vector<int> shuffledIndices(int count, uint64_t stream) {
  std::vector<int> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int i = count - 1; i >= 1; --i) std::swap(order[i], order[mix(stream + i) % uint64_t(i + 1)]);
  return order;
}

// Entry `position` of a random permutation of 0 .. count-1, computed without the other entries.
// A Feistel network permutes the next power of two; a result past the end goes round again.
MLP_SHARED int permutedIndex(int position, int count, uint64_t stream) {
  int bits = 4;
  while ((int64_t(1) << bits) < count) ++bits;
  const int lowBits = bits / 2;
  const uint32_t lowMask = (1U << lowBits) - 1;
  const uint32_t highMask = (1U << (bits - lowBits)) - 1;
  auto index = uint32_t(position);
  do {
    uint32_t low = index & lowMask;
    uint32_t high = index >> lowBits;
    for (uint64_t round = 0; round < 8; round += 2) {
      high = (high + uint32_t(mix(stream + (round << 32) + low))) & highMask;
      low = (low + uint32_t(mix(stream + ((round + 1) << 32) + high))) & lowMask;
    }
    index = high << lowBits | low;
  } while (index >= uint32_t(count));
  return int(index);
}

}  // namespace mlp
