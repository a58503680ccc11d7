// The launches that a step of the graph engine is made of. launchers.cu has them, and the kernels.
#pragma once

#include <functional>

#include "chain.h"
#include "head.h"
#include "sliced_tiles.h"

namespace mlp::graph {

void launchRounding(const Rounding& work, Chain& chain);
void launchHead(const HeadLaunch& head, Chain& chain);
void launchThin(const Update& update, Optimizer optimizer, Chain& chain);
void launchStrips(const Strips& strips, Optimizer optimizer, Chain& chain);
void launchAddSplits(LargeProducts<Role::kGradient> products, Chain& chain);

template <Role kRole>
void launchTiles(const LargeProducts<kRole>& products, const TileChoice& choice, Chain& chain);

// Returns a function that records `launches` as a CUDA graph on its first call, and replays that on every
// call.
std::function<void()> asCudaGraph(std::function<void()> launches);

}  // namespace mlp::graph
