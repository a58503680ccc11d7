// The cards that an estimate can be for, with the figures of NVIDIA's data sheets.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/spelling.h"
#include "counts.h"

namespace mlp::analysis {

struct Card {
  const char* name;
  int multiprocessors;
  double gigahertz;  // with boost
  // The rest is for each multiprocessor.
  int floatLanes;
  int mostWarps;
  int mostBlocks;
  int sharedKilobytes;

  // Registers may allow fewer, and only nvcc knows those.
  int blocksAtOnce(const Kernel& kernel) const {
    const int byShared = int(size_t(sharedKilobytes) * 1024 / (kernel.sharedBytes + 1024));
    return std::max(std::min({mostBlocks, mostWarps / kernel.warpsPerBlock(), byShared}), 1);
  }

  int multiprocessorsUsed(const Kernel& kernel) const {
    return int(std::min<int64_t>(kernel.blocks(), multiprocessors));
  }

  // The share of the card's places for warps that the launch fills.
  double occupancy(const Kernel& kernel) const {
    const int64_t blocks = std::min(kernel.blocks(), int64_t(multiprocessors) * blocksAtOnce(kernel));
    return double(blocks * kernel.warpsPerBlock()) / (multiprocessors * mostWarps);
  }
};

constexpr Card kCards[] = {
    {"H100", 132, 1.98, 128, 64, 32, 228},   {"H200", 132, 1.98, 128, 64, 32, 228},
    {"A100", 108, 1.41, 64, 64, 32, 164},    {"L4", 58, 2.04, 128, 48, 24, 100},
    {"T4", 40, 1.59, 64, 32, 16, 64},        {"RTX4090", 128, 2.52, 128, 48, 24, 100},
    {"RTX3060", 28, 1.78, 128, 48, 16, 100},
};

inline const Card& cardNamed(std::string name) {
  std::transform(name.begin(), name.end(), name.begin(),
                 [](unsigned char c) { return char(std::toupper(c)); });
  std::vector<std::string> names;
  for (const Card& card : kCards) {
    if (name == card.name) return card;
    names.emplace_back(card.name);
  }
  throw badUsage("there is no card '" + abridged(name) + "'; CARD takes " + joined(names, ", "));
}

}  // namespace mlp::analysis
