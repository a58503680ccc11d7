// Knows device memory that nothing has written by what it holds: a NaN of its own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "../emulator/memory.h"

namespace mlp::emulator {

constexpr uint32_t kUnwrittenWord = 0xffc5e7d3;

inline void markUnwritten(const Region& region) {
  std::fill_n(reinterpret_cast<uint32_t*>(region.first), region.bytes / 4, kUnwrittenWord);
  std::memcpy(region.first + region.bytes / 4 * 4, &kUnwrittenWord, region.bytes % 4);
}

}  // namespace mlp::emulator
