// The cards that an estimate can be for, with the figures of NVIDIA's data sheets.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/spelling.h"

namespace mlp::analysis {

struct Card {
  const char* name;
  int architecture;  // 75 for sm_75
  int multiprocessors;
  double gigahertz;  // with boost
  int gigabytesPerSecond;
  int l2Megabytes;
  // The rest is for each multiprocessor.
  int floatLanes;
  int doubleLanes;
  int mostWarps;
  int mostBlocks;
  int sharedKilobytes;
  int l1Kilobytes;  // shared memory is a part of it

  size_t reservedSharedBytes() const { return architecture >= 80 ? 1024 : 0; }  // in each block
  size_t mostSharedBytes() const { return size_t(sharedKilobytes) * 1024 - reservedSharedBytes(); }

  // On one multiprocessor. Registers may allow fewer, and only nvcc knows those.
  int blocksAtOnce(int warps, size_t sharedBytes) const {
    const size_t byShared =
        size_t(sharedKilobytes) * 1024 / std::max<size_t>(sharedBytes + reservedSharedBytes(), 1);
    return std::min({mostBlocks, mostWarps / warps, int(byShared)});
  }
};

constexpr Card kCards[] = {
    {"H100", 90, 132, 1.98, 3350, 50, 128, 64, 64, 32, 228, 256},
    {"H200", 90, 132, 1.98, 4800, 60, 128, 64, 64, 32, 228, 256},
    {"A100", 80, 108, 1.41, 1555, 40, 64, 32, 64, 32, 164, 192},
    {"L4", 89, 58, 2.04, 300, 48, 128, 2, 48, 24, 100, 128},
    {"T4", 75, 40, 1.59, 320, 4, 64, 2, 32, 16, 64, 96},
    {"RTX4090", 89, 128, 2.52, 1008, 72, 128, 2, 48, 24, 100, 128},
    {"RTX3060", 86, 28, 1.78, 360, 3, 128, 2, 48, 16, 100, 128},
};

inline Card cardNamed(std::string name) {
  std::transform(name.begin(), name.end(), name.begin(),
                 [](unsigned char c) { return char(std::toupper(c)); });
  std::vector<std::string> names;
  for (const Card& card : kCards) {
    if (name == card.name) return card;
    names.emplace_back(card.name);
  }
  throw badUsage("there is no card '" + abridged(name) + "'; the cards are " + joined(names, ", "));
}

}  // namespace mlp::analysis
