// The random streams that a seed gives, and a shuffle that needs no table.
#pragma once

#include <cstdint>

#include "base/random.h"

namespace mlp {

// What a seed's streams are for. The capstone fixes its own: seed + 7 + layer for the weights.
enum class Purpose : uint8_t { kEpochOrder = 1, kDropout, kValidation, kSampling };

MLP_HOST_DEVICE uint64_t streamFor(uint64_t seed, Purpose purpose, uint64_t index = 0) {
  return randomBits(mix(seed) + uint64_t(purpose), index);
}

// Entry `position` of a random permutation of 0 .. count-1, computed without the other entries.
// A Feistel network permutes the next power of two; a result past the end goes round again.
MLP_HOST_DEVICE int permutedIndex(int position, int count, uint64_t stream) {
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
