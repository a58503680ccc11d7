// Fits a job's models onto the GPU at hand: how many run side by side, and the Strategy and stages of each.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "tiling.h"

namespace mlp::persistent::generic {

struct Plan {
  Demand demand{HUGE_VAL};
  Strategy strategy{};
  CostModel model{};
  Stages stages;
  int blocks = 0;        // for each model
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

  // A block's program shares its memory with the tiles. Its length follows from theirs, so this leaves it
  // ever more room, for as long as a plan that was the quickest has too little.
  Plan best() && {
    const int most = sharedBytes_ / 2;
    for (programRoom_ = lesser((layers_ + 1) << 10, most); programRoom_ <= most; programRoom_ *= 2) {
      quickestCycles_ = HUGE_VAL;
      forward_.clear();
      backward_.clear();
      considerAll();
      if (best_.demand.cycles <= quickestCycles_) break;
    }
    return std::move(best_);
  }

 private:
  static constexpr int kMostPolledBytes = 8 << 20;

  // Tries ever more fused layers, then a local gradient, and last a workspace in shared memory.
  void considerAll() {
    for (Strategy strategy : waysToCutTheBatch()) {
      tileLayers(shapeOf(strategy));
      for (; strategy.firstFused > 0; --strategy.firstFused) consider(strategy);
      consider(strategy);
      strategy.local = true;
      consider(strategy);
      strategy.inShared = blocks_ == 1 && strategy.parts == 1 && !clips();
      if (strategy.inShared) consider(strategy);
    }
  }

  bool clips() const { return job_.common().clipNorm > 0; }

  StepShape shapeOf(const Strategy& strategy) const {
    return {job_, strategy, model_, sharedBytes_ - programRoom_};
  }

  // Float32 may give each block of the sum over the batch to a task, for the same bits. In float16 the cut
  // changes the bits, so it depends on the model alone: one has the same bits by itself, in a sweep, and on
  // fewer SMs.
  std::vector<Strategy> waysToCutTheBatch() const {
    const bool half = job_.common().precision == Precision::kF16;
    const int batch = roundUp(job_.batch(), paddingOf(half ? 2 : 4));
    const int polled = blocks_ > 1 ? kMostPolledBytes / models_ : 0;
    const Strategy whole{layers_, false, 1, batch, polled};
    if (batch <= (half ? 256 : 32)) return {whole};
    if (!half) return {whole, {layers_, false, mostSumBlocks(job_.batch()), 0, polled}};

    // Up to 128 parts. Each writes a sum for every parameter, so a larger model has fewer.
    const size_t parameters = job_.network.parameterCount();
    const int fewestRows = parameters <= 1 << 14 ? 32 : parameters <= 1 << 16 ? 64 : 512;
    const int rows = greater(fewestRows, roundUp(ceilDiv(batch, 128), 32));
    return {{layers_, false, ceilDiv(batch, rows), lesser(rows, batch), polled}};
  }

  // These tiles hardly depend on which layers are fused, and only the gradients' on how the batch is cut.
  void tileLayers(const StepShape& step) {
    const Tiler tiler(step, blocks_, sharedBytes_);
    for (int l = int(forward_.size()); l < layers_; ++l) {
      forward_.push_back(tiler.forward(l));
      backward_.push_back(l > 0 ? tiler.backward(l) : Stages());
    }
    gradients_ = tiler.gradients();
  }

  void consider(const Strategy& strategy) {
    const StepShape step = shapeOf(strategy);
    const Tiler tiler(step, blocks_, sharedBytes_);
    const Stages fused = step.space.fits() ? tiler.fused() : Stages();
    if (fused.empty()) return;

    Plan plan{{model_.publish(step.space, blocks_), 0, ProgramWriter::kBytesPerStep},
              strategy,
              model_,
              {},
              0,
              models_};
    const int tiled = strategy.firstFused;
    const bool barriers = !step.space.polled();
    for (int l = 0; l < tiled; ++l)
      append(plan, tiler, forward_[l], barriers, l + 1 == tiled ? kForwardDone : kNoMilestone);
    append(plan, tiler, fused, barriers, kRowsDone);
    for (int l = tiled - 1; l > 1; --l)
      append(plan, tiler, backward_[l], barriers, l + 1 == tiled ? kFirstDeltas : kNoMilestone);
    if (tiled > 1) append(plan, tiler, backward_[1], barriers, kLastDeltas);
    if (!strategy.local) append(plan, tiler, gradients_);

    if (clips() ? strategy.parts > 1 : !step.appliesAtOnce(plan.stages.back().batch.chunkRows))
      append(plan, tiler, tiler.runs(Stage::kAddParts));
    if (clips()) {
      append(plan, tiler, tiler.sumSquares());
      append(plan, tiler, tiler.runs(Stage::kClipAndApply));
    }
    plan.stages.back().milestone = kStepDone;
    quickestCycles_ = lesser(quickestCycles_, plan.demand.cycles);
    if (plan.demand.cycles < best_.demand.cycles &&
        plan.demand.tileBytes + plan.demand.programBytes <= sharedBytes_)
      best_ = std::move(plan);
  }

  // A stage's tasks start at the first block that the stage before it left idle, which has fetched its
  // weights by the time that stage ends.
  void append(Plan& plan, const Tiler& tiler, const Stages& stages, bool barrier = true,
              Milestone milestone = kNoMilestone) const {
    const Demand demand = tiler.demandOf(stages);
    plan.demand.cycles += demand.cycles;
    if (demand.cycles == HUGE_VAL) return;
    if (blocks_ > 1) plan.demand.cycles += barrier ? CostModel::kBarrier : CostModel::kPoll;
    plan.demand.tileBytes = greater(plan.demand.tileBytes, demand.tileBytes);
    plan.demand.programBytes += demand.programBytes;
    for (Stage stage : stages) {
      if (!plan.stages.empty())
        stage.firstBlock = int((plan.stages.back().firstBlock + plan.stages.back().tasks()) % blocks_);
      plan.blocks = greater(plan.blocks, int(lesser<int64_t>(stage.firstBlock + stage.tasks(), blocks_)));
      plan.stages.push_back(stage);
    }
    plan.stages.back().endsInBarrier = barrier;
    plan.stages.back().milestone = milestone;
  }

  const Job& job_;
  int models_, blocks_, layers_, sharedBytes_;
  CostModel model_;
  std::vector<Stages> forward_, backward_;
  Stages gradients_;
  int programRoom_ = 0;
  double quickestCycles_ = HUGE_VAL;  // of the plans with that room, whether their programs fit or not
  Plan best_;
};

// More models at once spend less of their time on exchanges, but have fewer blocks each. This starts with as
// many as there are SMs, and halves that for as long as it helps.
inline Plan fitModels(const Job& job, const GpuInfo& gpu) {
  // These keep the planner's arithmetic far from overflow, and a gradient's norm within two rounds.
  const std::vector<int>& widths = job.network.widths;
  if (*std::max_element(widths.begin(), widths.end()) > 1 << 14 || job.network.layerCount() > 64 ||
      job.network.parameterCount() > 1 << 24 || job.batch() > 1 << 20)
    return {};

  const int models = job.models();
  const bool small =
      job.network.parameterCount() < 1 << 16;  // and so perhaps quicker on one block than on many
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
