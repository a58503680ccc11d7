// The launches that a step of the graph engine is made of. launchers.cu has them, and the kernels.
//
// With `overlap`, a kernel may start before the one before it has ended: see launchDependent.
#pragma once

#include <functional>

#include "base/device/backend.h"
#include "head.h"
#include "sliced_tiles.h"

namespace mlp::graph {

void launchRounding(const Rounding& work, bool overlap);
void launchHead(const HeadLaunch& head, HeadKind kind, const GpuInfo& gpu, bool overlap);
void launchThin(const Update& update, Optimizer optimizer, bool overlap);
void launchStrips(const Strips& strips, Optimizer optimizer, bool overlap);
void launchAddSplits(LargeProducts<Role::kGradient> products, const GpuInfo& gpu, bool overlap);

template <Role kRole>
void launchTiles(const LargeProducts<kRole>& products, const TileChoice& choice, const GpuInfo& gpu,
                 bool overlap);

// Returns a function that records `launches` as a CUDA graph on its first call, and replays that on every
// call.
std::function<void()> asCudaGraph(std::function<void()> launches);

}  // namespace mlp::graph
