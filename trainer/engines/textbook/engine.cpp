// The `fused` and `unfused` engines: the textbook kernels, launch by launch.

#include <utility>
#include <vector>

#include "kernels.h"
#include "../capabilities.h"
#include "../common/device_engine.h"
#include "../engines.h"
#include "pass.h"

namespace mlp {

using textbook::PassMemory;
using textbook::TextbookPass;

// The textbook step, with another kernel put in wherever the recipe asks for more than ReLU, plain
// cross-entropy and momentum.
template <class T>
class RecipePass : public TextbookPass<T> {
 public:
  // What stays the same from step to step, apart from the pass's own memory.
  struct Setting {
    const Job& job;
    const Recipe& recipe;
    DeviceState<T> state;
    GradientApplier<T>& applier;
    std::vector<T*> preactivations;  // for each hidden layer, unless the activation is ReLU
  };

  RecipePass(bool fused, PassMemory<T> memory, Setting setting)
      : Base(textbook::kernelsFor<T>(setting.job.data.device().select()), setting.job.network, fused,
             std::move(memory)),
        setting_(std::move(setting)),
        device_(setting_.job.data.device()) {}

  void run(const ScheduledStep<T>& where, const Step<T>& step, Matrix<const T> inputs, const int* labels) {
    where_ = where;
    dropout_ = step.dropout;
    this->step(inputs, labels, where.losses(0), step.rates.rate, step.rates.momentum);
  }

  void loss(int rows, const int* labels, T* losses) override {
    const Recipe& recipe = setting_.recipe;
    if (recipe.loss == Loss::kCrossEntropy && recipe.labelSmoothing == 0 &&
        recipe.classWeights == ClassWeights::kNone && hasFusedLoss(setting_.job))
      return Base::loss(rows, labels, losses);
    StepOps<T>::takeLoss(setting_.job, where_, PerModel<T>{this->outputs(this->last(), rows)},
                         PerModel<T>{this->deltas(this->last(), rows)});
  }

  void update(T rate, T momentum) override {
    const Recipe& recipe = setting_.recipe;
    if (recipe.optimizer == Optimizer::kSgd && recipe.weightDecay == 0 && hasFusedUpdate(recipe)) {
      return Base::update(rate, momentum);
    }
    setting_.applier.apply(where_, this->memory().gradients, setting_.state);
  }

 private:
  using Base = TextbookPass<T>;

  Matrix<T> preactivations(int layer, int rows) const {
    return {setting_.preactivations[layer], rows, this->network().widths[layer + 1]};
  }

  void hiddenForward(int layer, Matrix<const T> inputs) override {
    const Activation activation = this->network().activation;
    const Matrix<T> out = this->outputs(layer, inputs.rows);
    if (activation == Activation::kRelu) {
      Base::hiddenForward(layer, inputs);
    } else {
      this->linear(layer, inputs, preactivations(layer, inputs.rows), false);
      StepOps<T>::activate(device_, activation, preactivations(layer, inputs.rows), out);
    }
    if (dropout_.active()) StepOps<T>::dropUnits(device_, dropout_, layer, out);
  }

  void hiddenBackward(int layer, int rows) override {
    const Activation activation = this->network().activation;
    const Matrix<T> deltas = this->deltas(layer, rows);
    if (dropout_.active()) StepOps<T>::dropUnits(device_, dropout_, layer, deltas);
    if (activation == Activation::kRelu) return Base::hiddenBackward(layer, rows);
    StepOps<T>::activateBackward(device_, activation, preactivations(layer, rows), deltas);
  }

  Setting setting_;
  Device& device_;
  ScheduledStep<T> where_{};
  Dropout<T> dropout_;
};

// The textbook kernels take dense batches, so a schedule's rows are gathered before its first step.
template <class T>
class TextbookEngine : public DeviceEngine<T> {
 public:
  TextbookEngine(const Job& job, bool fused)
      : DeviceEngine<T>(job, int(kBatchBytes / sizeof(T) / job.batch() / job.network.inputs())),
        fused_(fused),
        features_(this->job().data.template features<T>()),
        labels_(this->job().data.template targets<T>().labels),
        batches_(job.data.device(), size_t(this->schedule().capacity) * job.batch() * job.network.inputs()),
        batchLabels_(job.data.device(), size_t(this->schedule().capacity) * job.batch()),
        applier_(job, 1) {
    memory_.batch = job.batch();
    memory_.gradients = take(job.network.parameterCount());
    for (int layer = 0; layer < job.network.layerCount(); ++layer) {
      const size_t size = size_t(job.batch()) * job.network.widths[layer + 1];
      memory_.outputs.push_back(take(size));
      memory_.deltas.push_back(take(size));
      if (job.network.activation != Activation::kRelu) preactivations_.push_back(take(size));
    }
  }

  EngineKind kind() const override { return fused_ ? EngineKind::kFused : EngineKind::kUnfused; }
  const char* variant() const override { return "textbook"; }

 private:
  static constexpr size_t kBatchBytes = 20 << 20;

  T* take(size_t count) { return owned_.emplace_back(this->device(), count).data(); }

  void runSchedule(int64_t first, int count) override {
    const Job& job = this->job();
    const Matrix<T> batches = batches_.matrix(count * job.batch(), job.network.inputs());
    for (int model = 0; model < job.models(); ++model) {
      StepOps<T>::gatherRows(this->device(), features_, labels_, this->schedule().rows(model, 0), batches,
                             batchLabels_.data());
      memory_.weights = this->state().weights.row(model);
      memory_.velocity = this->state().first.row(model);
      RecipePass<T> pass(fused_, memory_,
                         {job, job.recipes[model], this->state(), applier_, preactivations_});
      for (int index = 0; index < count; ++index) {
        const Step<T> step = stepOf<T>(job.recipes[model], job.rows(), first + index);
        const int firstRow = index * job.batch();
        pass.run({this->schedule(), index, model, 1}, step, batches.slice(firstRow, step.rows),
                 batchLabels_.data() + firstRow);
      }
    }
  }

  bool fused_;
  Matrix<const T> features_;
  const int* labels_;
  Buffer<T> batches_;
  Buffer<int> batchLabels_;
  GradientApplier<T> applier_;
  std::vector<Buffer<T>> owned_;
  PassMemory<T> memory_;
  std::vector<T*> preactivations_;
};

std::unique_ptr<Engine> makeTextbookEngine(const Job& job, bool fused) {
  if (job.common().precision == Precision::kF64) return std::make_unique<TextbookEngine<double>>(job, fused);
  return std::make_unique<TextbookEngine<float>>(job, fused);
}

}  // namespace mlp
