// Which kernel suits a product, and how far its sum is split.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "../capabilities.h"
#include "head.h"
#include "tile_costs.h"

namespace mlp::graph {

// What a multiprocessor spends on one float32 tile, in cycles, as measured on an H100.
struct TileCost {
  double perTerm, perTermAlone;  // alone, it has no other block to fill its stalls
  double besides;                // its start and its epilogue

  double ofTiles(double tiles, int terms) const {
    return std::ceil(tiles) * ((tiles <= 1 ? perTermAlone : perTerm) * terms + besides);
  }
};

// Wide tiles need that of B.
template <Role kRole>
bool isAligned(const Products<kRole>& products) {
  return std::all_of(products.list, products.list + products.count,
                     [](const Product& product) { return product.b.wholeCols > 0; });
}

// The float32 tiles that would finish a launch first, of those that every GPU has.
template <Role kRole>
Tiling tilingFor(const LargeProducts<kRole>& products, const GpuInfo& gpu) {
  if (products.splits > 1) return Tiling::kMedium;
  constexpr bool kGradient = kRole == Role::kGradient;
  const double share = double(products.step.models) / gpu.multiprocessors;
  double entries = 0, narrow = 0, medium = 0, wide = 0;  // for each multiprocessor
  for (int i = 0; i < products.count; ++i) {
    const Product& product = products.list[i];
    const Product apart = kGradient ? withBiasApart(product) : product;
    entries += share * product.rows * product.out.cols;
    narrow += share * double(tileCount<Narrow>(product));
    medium += share * double(tileCount<Medium>(apart));
    wide += share * double(tileCount<Wide>(apart));
  }
  const int depth = products.list[0].depth, segment = segmentLength(depth);
  const int rounds = ceilDiv(depth, Narrow::kWarps * segment);
  if (!kGradient && entries <= Small::kRows * Small::kCols)
    return rounds > 1 ? Tiling::kSmallDeep : Tiling::kSmall;
  if (medium < 0.7) return Tiling::kNarrow;  // larger tiles would leave much of the chip idle

  // An update waits for memory, which four medium blocks hide better than two wide ones.
  constexpr TileCost kNarrowCost{110, 110, 1000}, kMediumCost{48, 62, 1000};
  constexpr TileCost kWideCost{87, 103, kGradient ? 12000 : 2500};
  const double narrowCycles = kNarrowCost.ofTiles(narrow, rounds * segment);
  const double mediumCycles = kMediumCost.ofTiles(medium, depth);
  if (isAligned(products) && kWideCost.ofTiles(wide, depth) < lesser(narrowCycles, mediumCycles))
    return Tiling::kWide;
  return mediumCycles < narrowCycles ? Tiling::kMedium : Tiling::kNarrow;
}

struct TimedTiles {
  TileChoice choice;
  double cycles;
};

// The same, by the finer costs of tile_costs.h and with sliced tiles among them, where the code has cp.async.
template <Role kRole>
TimedTiles quickestTiles(const LargeProducts<kRole>& products, const GpuInfo& gpu) {
  const auto timed = [&](const TileChoice& choice) {
    return TimedTiles{choice, cyclesOf(products, choice, gpu)};
  };
  if (gpu.codeCapability < 80) return timed({tilingFor(products, gpu)});
  TimedTiles best = timed({Tiling::kMedium});
  const auto consider = [&](const TileChoice& choice) {
    if (const TimedTiles other = timed(choice); other.cycles < best.cycles) best = other;
  };
  if (kRole != Role::kGradient) consider({Tiling::kSmall});
  if (isAligned(products)) consider({Tiling::kWide});
  const int segments = products.splits > 1 ? 1 : segmentCount(products.list[0].depth);
  for (int index = 0; index < kSlicedShapeCount; ++index) {
    const SlicedShape& shape = kSlicedShapes[index];
    const int mostSlices = shape.keepsTotals ? 1 : lesser(segments, shape.mostWarps);
    for (int slices = 1; shape.role == kRole && slices < 2 * mostSlices; slices *= 2) {
      const Slicing slicing(index, lesser(slices, mostSlices), segments);
      if (slicing.sharedBytes() <= gpu.sharedBytesPerBlock) consider({Tiling::kSliced, slicing});
    }
  }
  return best;
}

// The same for a launch of which only the sizes are known.
template <Role kRole>
TimedTiles quickestTiles(const std::vector<Product>& list, int models, int splits, const GpuInfo& gpu) {
  LargeProducts<kRole> launch{};
  launch.step.models = models;
  launch.splits = splits;
  launch.count = lesser(int(list.size()), int(Products<kRole>::kMost));
  for (int i = 0; i < launch.count; ++i) launch.list[i] = list[i];
  return quickestTiles(launch, gpu);
}

// Whether a float16 step pays for halves in memory, which take more launches: by its arithmetic, or by a
// batch so long that its gradients are best split over the chip.
inline bool suitsHalfCopies(const Job& job, const GpuInfo& gpu) {
  constexpr double kLeastProducts = 1.5e6;  // multiply-adds going forward, for each multiprocessor
  constexpr int kLongBatch = 2048;
  const double products = double(job.network.parameterCount()) * job.batch() * job.models();
  return job.common().precision == Precision::kF16 &&
         (products >= kLeastProducts * gpu.multiprocessors || job.batch() >= kLongBatch);
}

// Whether a product of any other float16 step goes to the tensor cores, in narrow tiles. A short sum would
// leave most of their warps idle, so a product that has many tiles is then faster in float32.
inline bool suitsNarrowHalves(Tiling inFloat32, int depth) {
  const bool manyTiles = inFloat32 == Tiling::kMedium || inFloat32 == Tiling::kWide;
  return !manyTiles || depth > Narrow::kWarps / 2 * segmentLength(depth);
}

template <Role kRole>
TileChoice tilesFor(const LargeProducts<kRole>& products, const Job& job, const GpuInfo& gpu) {
  if (suitsHalfCopies(job, gpu)) return {Tiling::kTensor};
  if (job.common().precision == Precision::kF16 &&
      suitsNarrowHalves(tilingFor(products, gpu), products.list[0].depth))
    return {Tiling::kNarrowHalves};
  return quickestTiles(products, gpu).choice;
}

// Whether the first of these gradients is so thin that it had better leave the others' tiles,
// and run beside them. Its own would be mostly padding, and may give some multiprocessors one more than the
// rest.
inline bool suitsThinApart(const LargeProducts<Role::kGradient>& all, const Job& job, const GpuInfo& gpu) {
  if (gpu.codeCapability < 90 || job.common().precision != Precision::kF32 || all.count == 1 ||
      all.splits > 1 || all.list[0].out.cols > 32)
    return false;
  LargeProducts<Role::kGradient> thin = all, others = all;
  thin.count = 1;
  others.count = all.count - 1;
  std::copy_n(all.list + 1, others.count, others.list);
  const TimedTiles ofOthers = quickestTiles(others, gpu);
  const TileChoice& choice = ofOthers.choice;
  // Slices that share a tile leave no room for a launch beside them.
  if (choice.tiling == Tiling::kSliced && !kSlicedShapes[choice.slicing.shape].keepsTotals) return false;
  constexpr double kNotHidden = 0.6;  // of its time
  return ofOthers.cycles + kNotHidden * quickestTiles(thin, gpu).cycles < quickestTiles(all, gpu).cycles;
}

// The gradients in turn, as many to a launch as fit in one.
inline std::vector<std::vector<Product>> inLaunches(const std::vector<Product>& gradients) {
  std::vector<std::vector<Product>> launches;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (i % Products<Role::kGradient>::kMost == 0) launches.emplace_back();
    launches.back().push_back(gradients[i]);
  }
  return launches;
}

// The cycles that a float32 step's gradients take, and then addSplits.
inline double gradientCycles(const std::vector<Product>& gradients, int models, int splits,
                             const GpuInfo& gpu) {
  double cycles = 0;
  for (const std::vector<Product>& launch : inLaunches(gradients))
    cycles += quickestTiles<Role::kGradient>(launch, models, splits, gpu).cycles;
  if (splits == 1) return cycles;
  constexpr double kAddingLaunch = 3000, kSumsEachCycle = 3;  // of a multiprocessor
  for (const Product& product : gradients)
    cycles +=
        double(splits) * models * product.rows * product.out.cols / (kSumsEachCycle * gpu.multiprocessors);
  return cycles + kAddingLaunch;
}

// Into how many K splits to cut a step's gradients: see split_kernel.cuh.
inline int splitsFor(const std::vector<Product>& gradients, const Job& job, const GpuInfo& gpu) {
  const bool halves = suitsHalfCopies(job, gpu);
  double tiles = 0, bytesPerSplit = 0;
  for (const Product& product : gradients) {
    tiles += double(halves ? tileCount<TensorTiles>(product) : tileCount<Medium>(withBiasApart(product)));
    bytesPerSplit += double(sizeof(float)) * product.rows * roundUp(product.out.cols, 4) * job.models();
  }
  const double launches = double(inLaunches(gradients).size());
  const double tilesEach = tiles * job.models() / launches / gpu.multiprocessors;

  // In float16, as many as give each multiprocessor two blocks.
  constexpr int kLeastHalfTerms = 512;  // fewer take less time than their partial sums
  if (halves) return greater(lesser(int(2 / tilesEach), job.batch() / kLeastHalfTerms), 1);

  // In float32, a split for each segment of the sum, or none. Up to eight, narrow tiles split it already.
  constexpr int kMostSplits = 65535;  // a grid's z
  const int segments = segmentCount(job.batch());
  if (job.common().precision != Precision::kF32 || segments <= Narrow::kWarps || tilesEach >= 1.5) return 1;
  const bool fits =
      segments <= kMostSplits && segments * bytesPerSplit <= double(job.data.device().freeBytes()) / 8;
  if (!fits || gpu.codeCapability < 80) return fits ? segments : 1;
  return gradientCycles(gradients, job.models(), segments, gpu) <
                 gradientCycles(gradients, job.models(), 1, gpu)
             ? segments
             : 1;
}

// Empty unless the gradient suits strips, and has a tile for each warp of the GPU.
inline std::optional<Strips> inStrips(const Update& update, const GpuInfo& gpu) {
  const int models = update.step.models;
  const int cols = update.product.out.cols;
  const int64_t strips = int64_t(cols / Strips::kCols) * models;
  const int tiles = (update.product.a.cols - 1) / Strips::kTileRows;  // the bias needs an input to go with
  if (sizeof(Strips::Shared) > gpu.sharedBytesPerBlock || update.product.out.wholeCols == 0 ||
      cols % Strips::kCols != 0 || tiles < Strips::kWarps ||
      strips * tiles < int64_t(gpu.multiprocessors) * Strips::kWarps)
    return {};
  // In the time that one scheduler takes for a tile. A block's start costs about as much.
  const auto time = [&](int sections) {
    return ceilDiv(strips * sections, gpu.multiprocessors) * (ceilDiv(ceilDiv(tiles, sections), 4) + 1);
  };
  int sections = 1;
  for (int other = 2; other <= lesser(ceilDiv(tiles, Strips::kWarps), gpu.multiprocessors); ++other) {
    if (time(other) < time(sections)) sections = other;
  }
  return Strips{update, tiles * Strips::kTileRows, sections, ceilDiv(tiles, sections) * Strips::kTileRows};
}

inline bool suitsThin(const Update& update, const GpuInfo& gpu) {
  return update.product.out.cols <= 4 * Thin::kQuads &&
         tileCount<Narrow>(update.product) * update.step.models > gpu.multiprocessors;
}

// A step's gradients, by the kernel that takes them. Most share a launch of tiles. But many models make a
// gradient worth a launch of its own, in a kernel that suits its shape.
struct GradientKernels {
  std::vector<Update> thin;
  std::vector<Product> tiled;
  std::vector<Strips> strips;

  // `update` has all but the product.
  GradientKernels(const std::vector<Product>& gradients, Update update, const Job& job, const GpuInfo& gpu) {
    const bool mayGoAlone = job.common().precision == Precision::kF32 && hasFusedUpdate(job.common()) &&
                            job.batch() <= Update::kMostTerms;
    for (const Product& product : gradients) {
      update.product = product;
      if (mayGoAlone && suitsThin(update, gpu)) {
        thin.push_back(update);
      } else if (const auto found = mayGoAlone ? inStrips(update, gpu) : std::nullopt) {
        strips.push_back(*found);
        tiled.push_back(restOf(product, found->rows));
      } else {
        tiled.push_back(product);
      }
    }
  }
};

inline bool hasPlainHead(const Job& job) {
  return job.isPlainRelu() && job.network.outputs() <= kMostPlainOutputs;
}

// Empty if the last layer does not suit the head. A block takes its share of the rows, or as many as it can.
inline std::optional<HeadLayout> headFor(const Job& job, const GpuInfo& gpu) {
  const Network& network = job.network;
  const int units = network.widths[network.layerCount() - 1], outputs = network.outputs();
  const auto mostFloats = int(gpu.sharedBytesPerBlock / sizeof(float)) - HeadLayout::kMargin;
  if (network.layerCount() == 1 || outputs > kMostHeadOutputs || units > mostFloats) return {};
  const int64_t share = ceilDiv(int64_t(job.batch()) * job.models(), gpu.multiprocessors);
  HeadLayout layout(units, outputs, int(lesser<int64_t>(share, kHeadThreads)));
  const auto waves = [&] { return ceilDiv(share, layout.rows); };
  constexpr int kSmallFloats = 12 << 10;  // several such blocks hide each other's waits
  while (layout.rows > 1 &&
         layout.floats > (waves() > 1 && layout.rows > 8 ? lesser(kSmallFloats, mostFloats) : mostFloats))
    layout = HeadLayout(units, outputs, ceilDiv(layout.rows, 2));
  // Tiles are faster than many blocks that each fetch that many weights.
  if (layout.floats > mostFloats ||
      (layout.hiddenAt > kSmallFloats && (outputs > kFixedOutputs || waves() > 2)))
    return {};
  return layout;
}

}  // namespace mlp::graph
