// What the cases share: the device, the data, the reference, and the classic inputs.
#pragma once

#include <optional>
#include <vector>

#include "base/console.h"
#include "../training/kernel_table.h"
#include "../reference/training.h"
#include "audits/kernel_call.h"
#include "extras.h"

namespace mlp {

// The streams of random inputs, counted from the seed. The classic program fixed the first three.
enum class Draw : uint8_t { kWeights = 20, kGradients, kVelocity, kBiases, kLeft, kRight, kLogits, kLabels };

constexpr int kOddRows = 37;   // a batch that fills no tile, warp or block
constexpr int kOddWidth = 20;  // with it, a layer that fills none either, as one of 256 always does

// The float64 run of the whole recipe.
struct ReferenceRun {
  struct Snapshot {
    int64_t step = 0;
    TrainingState state{};
  };
  static constexpr int kLastSteps = 3;

  Snapshot beforeLastEpoch;
  Snapshot beforeLastSteps;
  double accuracy = 0;
};

class Fixture {
 public:
  Fixture(Device& where, const CapstoneData& data, uint64_t seed, const Extras& lent = {})
      : device(where),
        extras(lent),
        recipe(capstoneRecipe(seed)),
        model{capstoneNetwork(), where.threads()},
        train(data.train),
        test(data.test),
        shuffled(data.train.select(fixedShuffle(data.train.rows, seed))) {}

  Device& device;
  const Extras extras;
  const Recipe recipe;
  const reference::Model model;
  const Dataset& train;
  const Dataset& test;
  const Dataset shuffled;

  const Network& network() const { return model.network; }
  Audit audit(const Verdict& verdict) const {
    const Kernels<float> kernels = extras.kernels(device.select());
    // Each operand keeps ten bits of its fraction, and tf32 cuts off the rest without rounding.
    return {device, verdict, kernels, extras.allowTensorCores && kernels.usesTensorCores ? 0x1p-9 : 0};
  }
  reference::Batch firstRows(int count) const { return reference::batchOf(shuffled, 0, count); }

  // In [-1, 1].
  float random(Draw stream, size_t index) const { return uniform(recipe.seed + uint64_t(stream), index); }

  std::vector<float> randoms(Draw stream, size_t count) const {
    std::vector<float> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = random(stream, i);
    return values;
  }

  std::vector<double> classicWeights() const { return initialWeights(network(), recipe.seed); }

  Run classicStart() const { return TrainingState{classicWeights(), {}, {}}; }

  // Biases start at zero, which hides a kernel that leaves them out. These do not.
  std::vector<double> biasedWeights() const {
    std::vector<double> weights = classicWeights();
    for (int index = 0; index < network().layerCount(); ++index) {
      const Layer layer = network().layer(index);
      for (size_t i = layer.biasAt; i < layer.end; ++i) weights[i] = random(Draw::kBiases, i) / 8;
    }
    return weights;
  }

  // Trained when first asked for.
  const ReferenceRun& referenceRun(const Verdict& verdict) {
    if (!reference_)
      reference_ = verdict.offTheClock("the float64 reference", [&] { return runReference(); });
    verdict.announce(format("float64 CPU reference: test accuracy %.2f percent", reference_->accuracy));
    verdict.record("reference_accuracy_percent", reference_->accuracy);
    return *reference_;
  }

 private:
  ReferenceRun runReference() const {
    const int64_t steps = recipe.totalSteps(train.rows);
    ReferenceRun run{{steps - recipe.stepsPerEpoch(train.rows)}, {steps - ReferenceRun::kLastSteps}};
    reference::Trainer trainer(network(), recipe, train, device.threads());
    Progress progress("float64 reference");
    for (int64_t step = 0; step < steps; ++step) {
      for (ReferenceRun::Snapshot* snapshot : {&run.beforeLastEpoch, &run.beforeLastSteps}) {
        if (snapshot->step == step) snapshot->state = trainer.state();
      }
      trainer.step();
      progress.update(double(step) / double(steps));
    }
    run.accuracy = reference::accuracy(model, trainer.state().weights, test);
    return run;
  }

  std::optional<ReferenceRun> reference_;
};

}  // namespace mlp
