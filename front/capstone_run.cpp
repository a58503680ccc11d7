// A TrainingRun over an Engine, driven by the same loop as `mlp_train train`.

#include "capstone_run.h"

#include <algorithm>
#include <optional>

#include "base/console.h"
#include "trainer/engines/choose.h"
#include "trainer/engines/trainer.h"

namespace mlp {
namespace {

class EngineRun : public TrainingRun {
 public:
  EngineRun(EngineKind kind, Device& device, const Dataset& data, const Recipe& recipe)
      : data_(device, data),
        job_{data_, capstoneNetwork(), {recipe}},
        engine_(makeEngine(kind, job_, printMessage)),
        progress_(std::string("training on ") + engineName(engine_->kind())) {}

  const Job& job() const { return job_; }
  std::string engine() const override { return engineName(engine_->kind()); }
  std::string variant() const override { return engine_->variant(); }

  void start(Run from) override {
    TrainingHooks hooks;
    hooks.onProgress = [this](double fraction, int epoch, double loss) {
      progress_.update(fraction, format("epoch %d  loss %.4g", epoch, loss));
    };
    trainer_.emplace(*engine_, job_, std::vector<Run>{std::move(from)}, hooks);
  }

  double runUntil(int64_t step) override { return trainer_.value().runUntil(step); }
  Run finish() override { return trainer_.value().finish().runs.front(); }

 private:
  DeviceData data_;
  Job job_;
  std::unique_ptr<Engine> engine_;
  Progress progress_;
  std::optional<Trainer> trainer_;
};

}  // namespace

std::unique_ptr<TrainingRun> startCapstoneEngine(const std::string& name, Device& device, const Dataset& data,
                                                 const Recipe& recipe, std::string* whyNotResident) {
  const auto kind =
      EngineKind(std::find(std::begin(kEngineNames), std::end(kEngineNames), name) - kEngineNames);
  auto run = std::make_unique<EngineRun>(kind, device, data, recipe);
  if (whyNotResident != nullptr) *whyNotResident = planEngine(EngineKind::kResident, run->job()).whyNot;
  return run;
}

}  // namespace mlp
