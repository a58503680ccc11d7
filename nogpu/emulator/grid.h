// What every launch goes through: the limits on its shape, and the spreading of its blocks over the cores.
#pragma once

#include <climits>
#include <string>

#include "base/device/device.h"
#include "residents.h"

namespace mlp::emulator {

// CUDA 13 gives every such launch this code. Earlier releases had cudaErrorInvalidConfiguration for most.
inline Failure badLaunch(const Launch& launch, const std::string& cause) {
  return Failure(format("kernel %s, grid %s, block %s: no GPU takes this launch: %s", launch.kernel,
                        text(launch.grid).c_str(), text(launch.block).c_str(), cause.c_str()),
                 emulated::cudaErrorInvalidValue, Failure::kMayBeHandled);
}

// What tells a kernel from others. If its template arguments are deduced, that is the place of its launch.
inline std::pair<const void*, const void*> identityOf(const Launch& launch) {
  return {launch.function != nullptr ? nullptr : reinterpret_cast<const void*>(launch.body), launch.function};
}

// Counts the launch, and refuses it if CUDA would.
inline void admit(const Launch& launch) {
  ++launchContext.launches;
  const Dim3 grid = launch.grid;
  const Dim3 block = launch.block;
  if (std::min({grid.x, grid.y, grid.z, block.x, block.y, block.z}) == 0)
    throw badLaunch(launch, "a size is zero; round up when dividing");
  if (block.x > 1024 || block.y > 1024 || block.z > 64 || block.count() > 1024)
    throw badLaunch(launch, "a block has at most 1024 threads, and at most 64 in z");
  if (grid.x > INT_MAX || grid.y > 65535 || grid.z > 65535)
    throw badLaunch(launch, "a grid has at most 2147483647 blocks in x, and 65535 in y and in z");
  if (grid.count() > INT_MAX)
    throw deviceError(
        format("kernel %s: the grid %s is too large to emulate", launch.kernel, text(grid).c_str()));
}

inline ThreadPool& everyCore() {
  static auto* all = new ThreadPool;  // for a program that opens no Device
  return launchContext.threads != nullptr ? *launchContext.threads : *all;
}

// `filling` is as for Block::start.
inline void runFast(const Launch& launch, uint8_t filling = 0xff) {
  Residents(launch, [&](Block& block, int index) {
    block.start(launch, index, filling);
    return &block;
  }).run(&everyCore());
}

}  // namespace mlp::emulator
