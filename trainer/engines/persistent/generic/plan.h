// Fits a job's models onto the GPU at hand: how many run side by side, and the Strategy and stages of each.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "step_plan.h"

namespace mlp::persistent::generic {

struct Plan : StepPlan {
  CostModel model{};
  int modelsAtOnce = 0;  // zero if nothing fits

  // The cycles that take that many models through a step.
  double cyclesFor(int models) const {
    return modelsAtOnce == 0 ? HUGE_VAL : demand.cycles * ceilDiv(models, modelsAtOnce);
  }
};

// Plans for one model on up to `blocks` blocks, with `models` side by side. A block has an SM to itself.
class Planner {
 public:
  Planner(const Job& job, const GpuInfo& gpu, int models, int blocks)
      : job_(job),
        models_(models),
        blocks_(blocks),
        layers_(job.network.layerCount()),
        sharedBytes_(int(gpu.sharedBytesPerBlock)),
        model_(CostModel::on(gpu, models * blocks, models * job.network.parameterCount())) {}

  // A block's program and its tiles both lie in shared memory, and the program's length depends on the tiles.
  // So this sets some room aside for the program, and doubles it until the quickest plan's program fits.
  Plan best() && {
    const int most = sharedBytes_ / 2;
    for (programRoom_ = lesser((layers_ + 1) << 10, most); programRoom_ <= most; programRoom_ *= 2) {
      quickestCycles_ = HUGE_VAL;
      considerAll();
      considerStationary();
      if (best_.demand.cycles <= quickestCycles_) break;
    }
    return std::move(best_);
  }

 private:
  static constexpr int kMostPolledBytes = 8 << 20;

  // Tries ever more fused layers, then a local gradient, and last a workspace in shared memory.
  void considerAll() {
    const std::vector<Strategy> ways = waysToCutTheBatch();
    TiledLayers layers = tiledFor(ways.front());
    for (Strategy strategy : ways) {
      if (strategy.parts != ways.front().parts)
        layers.cutBatch(Tiler(shapeOf(strategy), blocks_, sharedBytes_));
      for (; strategy.firstFused > 0; --strategy.firstFused) consider(strategy, layers);
      consider(strategy, layers);
      strategy.local = true;
      consider(strategy, layers);
      strategy.inShared = blocks_ == 1 && strategy.parts == 1 && !clips();
      if (strategy.inShared) consider(strategy, layers);
    }
  }

  // Tries a weight-stationary first layer, in the three narrowest tiles that give no block two of them.
  void considerStationary() {
    Strategy strategy = waysToCutTheBatch().front();
    const Workspace space(job_, strategy);
    if (space.isHalf() || clips() || layers_ == 1 || space.batch() > kMostChunkRows || blocks_ == 1) return;
    std::vector<int> sides = sidesFor(space.width(1), space.padding());
    while (!sides.empty() && space.splitCount() * ceilDiv(space.width(1), sides.back()) > blocks_)
      sides.pop_back();
    for (int tried = 0; tried < 3 && !sides.empty(); ++tried, sides.pop_back()) {
      strategy.stationaryCols = sides.back();
      strategy.doubleBuffered = true;
      if (!considerStationary(strategy)) {
        strategy.doubleBuffered = false;
        considerStationary(strategy);
      }
    }
  }

  // Returns whether any such plan fits.
  bool considerStationary(Strategy strategy) {
    const StepShape step = shapeOf(strategy);
    if (!step.space.polled() || step.space.stationaryTiles().bytes > step.sharedLimit) return false;
    TiledLayers layers = tiledFor(strategy);
    bool fits = false;
    for (strategy.firstFused = layers_; strategy.firstFused > 0; --strategy.firstFused)
      fits |= consider(strategy, layers);
    strategy.specialized = true;
    for (strategy.firstFused = layers_; strategy.firstFused > 0; --strategy.firstFused) {
      if (strategy.receivesSplits())
        layers.gradients = Tiler(shapeOf(strategy), blocks_, sharedBytes_).gradients();
      consider(strategy, layers);
    }
    return fits;
  }

  bool clips() const { return job_.common().clipNorm > 0; }

  StepShape shapeOf(const Strategy& strategy) const {
    return {job_, strategy, model_, sharedBytes_ - programRoom_};
  }

  // Float32 may give each segment of the sum over the batch to a task, for the same bits. In float16 the cut
  // changes the bits, so it depends on the model alone: one has the same bits by itself, in a sweep, and on
  // fewer SMs.
  std::vector<Strategy> waysToCutTheBatch() const {
    const bool half = job_.common().precision == Precision::kF16;
    const int batch = roundUp(job_.batch(), paddingOf(half));
    const int polled = blocks_ > 1 ? kMostPolledBytes / models_ : 0;
    const Strategy whole{layers_, false, 1, batch, polled};
    if (batch <= (half ? 256 : 32)) return {whole};
    if (!half) return {whole, {layers_, false, segmentCount(job_.batch()), 0, polled}};

    // Up to 128 parts. Each writes a sum for every parameter, so a larger model has fewer.
    const size_t parameters = job_.network.parameterCount();
    const int fewestRows = parameters <= 1 << 14 ? 32 : parameters <= 1 << 16 ? 64 : 512;
    const int rows = greater(fewestRows, roundUp(ceilDiv(batch, 128), 32));
    return {{layers_, false, ceilDiv(batch, rows), lesser(rows, batch), polled}};
  }

  TiledLayers tiledFor(const Strategy& strategy) const {
    return TiledLayers(Tiler(shapeOf(strategy), blocks_, sharedBytes_));
  }

  // Returns whether its tiles fit. Gradients may overlap where most layers are tiled.
  bool consider(Strategy strategy, const TiledLayers& layers) {
    const bool fits = keepIfQuickest(strategy, layers);
    strategy.overlaps = strategy.firstFused > greater(1, layers_ - 3);
    return (strategy.overlaps && keepIfQuickest(strategy, layers)) || fits;
  }

  bool keepIfQuickest(const Strategy& strategy, const TiledLayers& layers) {
    StepPlan plan = StepPlanner(shapeOf(strategy), blocks_, sharedBytes_).plan(layers);
    const Demand demand = plan.demand;
    quickestCycles_ = lesser(quickestCycles_, demand.cycles);
    if (demand.cycles < best_.demand.cycles && demand.tileBytes + demand.programBytes <= sharedBytes_)
      best_ = {std::move(plan), model_, models_};
    return demand.cycles < HUGE_VAL;
  }

  const Job& job_;
  int models_, blocks_, layers_, sharedBytes_;
  CostModel model_;
  int programRoom_ = 0;
  double quickestCycles_ = HUGE_VAL;  // of the plans with that room, whether their programs fit or not
  Plan best_;
};

// More models at once spend less of their time on exchanges, but have fewer blocks each. This starts with as
// many as there are SMs, and halves that for as long as it helps.
inline Plan fitModels(const Job& job, const GpuInfo& gpu) {
  // These keep the planner's arithmetic far from overflow, and a gradient's norm within two rounds.
  const std::vector<int>& widths = job.network.widths;
  if (*std::max_element(widths.begin(), widths.end()) > 1 << 14 || job.network.layerCount() > kMostLayers ||
      job.network.parameterCount() > 1 << 24 || job.batch() > 1 << 20)
    return {};

  const int models = job.models();
  const bool small = job.network.parameterCount() < 1 << 16;  // so perhaps quicker on one block
  Plan best;
  for (int launches = ceilDiv(models, gpu.multiprocessors);; launches = lesser(2 * launches, models)) {
    const int atOnce = ceilDiv(models, launches), most = gpu.multiprocessors / atOnce;
    const double before = best.cyclesFor(models);
    for (const int blocks : most > 1 && small ? std::vector{most, 1} : std::vector{most}) {
      Plan plan = Planner(job, gpu, atOnce, blocks).best();
      if (plan.cyclesFor(models) < best.cyclesFor(models)) best = std::move(plan);
    }
    if (atOnce == 1 || (best.modelsAtOnce > 0 && best.cyclesFor(models) == before)) return best;
  }
}

}  // namespace mlp::persistent::generic
