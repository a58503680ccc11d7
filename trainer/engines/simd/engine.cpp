// The `simd` engine: the CPU's threads and vector instructions.

#include <memory>
#include <vector>

#include "../engines.h"
#include "column_shuffler.h"
#include "learner.h"

namespace mlp {

template <class T>
class SimdEngine : public Engine {
 public:
  MLP_SETUP explicit SimdEngine(const Job& job)
      : threads_(job.data.device().threads()),
        team_(std::min(threads_.size(), threadsForStep(double(job.network.parameterCount()) * job.batch()))),
        inputs_(job.data.host(), int64_t(job.models()) * job.common().epochs) {
    for (int model = 0; model < job.models(); ++model) {
      learners_.push_back(std::make_unique<simd::Learner<T>>(job, model, inputs_));
      active_.push_back(model);
    }
  }

  EngineKind kind() const override { return EngineKind::kSimd; }
  const char* variant() const override { return isaName(bestIsa()); }
  int briefSteps() const override { return 1; }  // a step of a large batch takes seconds
  void load(int model, const TrainingState& state) override {
    learners_[model]->load(state);
    if (std::count(active_.begin(), active_.end(), model) == 0) active_.push_back(model);
  }
  TrainingState save(int model) override { return learners_[model]->save(); }
  void setRate(int model, double rate) override { learners_[model]->setRate(rate); }

  void retire(int model) override { active_.erase(std::find(active_.begin(), active_.end(), model)); }

  // Several models take a thread each, which needs no synchronisation. One model shares out each step.
  std::vector<double> run(int64_t first, int count) override {
    const int models = int(active_.size());
    std::vector<double> losses(learners_.size() * count);
    const auto train = [&](int model, int team) {
      for (int i = 0; i < count; ++i)
        losses[size_t(model) * count + i] = learners_[model]->step(first + i, threads_, team);
    };
    if (2 * models <= team_) {
      for (const int model : active_) train(model, team_);
    } else {
      threads_.forEach(models, [&](int i) { train(active_[i], 1); });
    }
    return losses;
  }

 private:
  ThreadPool& threads_;
  int team_;  // the threads that one model can keep busy
  simd::InputRows<T> inputs_;
  std::vector<std::unique_ptr<simd::Learner<T>>> learners_;
  std::vector<int> active_;  // the models that have not been retired
};

template <class T>
std::vector<double> simdOutputsIn(ThreadPool& threads, const Dataset& data, const Network& network,
                                  const std::vector<double>& flat) {
  constexpr int kBatch = 48;
  simd::Parameters<T> weights(network);
  weights.load(flat);
  weights.findZeros();
  const simd::InputRows<T> inputs(data);
  std::vector<double> outputs(size_t(data.rows) * network.outputs());
  const int batches = ceilDiv(data.rows, kBatch);
  const int team = std::min(threads.size(), threadsForStep(double(flat.size()) * data.rows / 3));
  const int tasks = std::min(batches, team > 1 ? 4 * team : 1);
  threads.forEach(tasks, team, [&](int task) {
    simd::ForwardPass<T> pass(network, inputs, std::min(int(kBatch), data.rows));
    for (int batch = task; batch < batches; batch += tasks) {
      const int first = batch * kBatch;
      const int rows = std::min(int(kBatch), data.rows - first);
      for (int row = 0; row < rows; ++row) pass.x().setRow(row, first + row);
      pass.run(weights, {}, {0, rows});
      for (int row = 0; row < rows; ++row) {
        std::copy_n(pass.outputs(row), network.outputs(), &outputs[size_t(first + row) * network.outputs()]);
      }
    }
  });
  return outputs;
}

std::vector<double> simdOutputs(ThreadPool& threads, const Dataset& data, const Network& network,
                                const std::vector<double>& weights, bool float64) {
  return (float64 ? simdOutputsIn<double> : simdOutputsIn<float>)(threads, data, network, weights);
}

ShuffledOutputs simdColumnShuffler(const Dataset& data, const Network& network,
                                   const std::vector<double>& weights) {
  const auto shuffler = std::make_shared<const simd::ColumnShuffler>(data, network, weights);
  return [shuffler](int first, int end) { return shuffler->outputs(first, end); };
}

std::unique_ptr<Engine> makeSimdEngine(const Job& job) {
  if (job.common().precision == Precision::kF64) return std::make_unique<SimdEngine<double>>(job);
  return std::make_unique<SimdEngine<float>>(job);
}

}  // namespace mlp
