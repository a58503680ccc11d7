// Training in float64 as the capstone does it: momentum SGD at a constant rate, after one shuffle.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "trainer/model/recipe.h"
#include "model.h"

namespace mlp::reference {

// velocity = momentum velocity - rate gradient, and then weight += velocity.
inline void momentumStep(TrainingState& state, const std::vector<double>& gradients, double rate,
                         double momentum, ThreadPool& threads) {
  const size_t count = gradients.size();
  state.firstMoment.resize(count);
  double* weights = state.weights.data();
  double* velocity = state.firstMoment.data();
  threads.forEach(threads.size(), [&](size_t part) {
    runWithFma([&]() MLP_INLINE_LAMBDA {
      const size_t end = count * (part + 1) / threads.size();
      for (size_t i = count * part / threads.size(); i < end; ++i) {
        velocity[i] = std::fma(momentum, velocity[i], -(rate * gradients[i]));
        weights[i] += velocity[i];
      }
    });
  });
}

// The percentage of rows whose largest output is their label's.
inline double accuracy(const Model& model, const std::vector<double>& weights, const Dataset& data) {
  constexpr int kRowsAtOnce = 500;
  int right = 0;
  for (int first = 0; first < data.rows; first += kRowsAtOnce) {
    const Batch batch = batchOf(data, first, std::min(int(kRowsAtOnce), data.rows - first));
    const Forward pass = model.forward(weights, batch);
    const Array2d& outputs = pass.outputs();
    for (int row = 0; row < outputs.rows; ++row) {
      const double* logits = &outputs.values[size_t(row) * outputs.cols];
      right += int(std::max_element(logits, logits + outputs.cols) - logits == batch.labels[row]);
    }
  }
  return 100.0 * right / data.rows;
}

class Trainer {
 public:
  Trainer(const Network& network, const Recipe& recipe, const Dataset& data, ThreadPool& threads)
      : model_{network, threads, recipe.loss, recipe.labelSmoothing},
        recipe_(recipe),
        state_{initialWeights(network, recipe.seed), {}, {}} {
    const Dataset shuffled = data.select(fixedShuffle(data.rows, recipe.seed));
    for (int first = 0; first < data.rows; first += recipe.batch) {
      batches_.push_back(batchOf(shuffled, first, std::min(recipe.batch, data.rows - first)));
    }
  }

  const Model& model() const { return model_; }
  const TrainingState& state() const { return state_; }

  // Takes the next step, and returns its batch's loss before the update.
  double step() {
    const Batch& batch = batches_[steps_++ % batches_.size()];
    const double loss =
        model_.backward(state_.weights, batch, model_.forward(state_.weights, batch), gradients_);
    momentumStep(state_, gradients_, recipe_.learningRate, recipe_.momentum, model_.threads);
    return loss;
  }

 private:
  Model model_;
  Recipe recipe_;
  TrainingState state_;
  std::vector<Batch> batches_;
  std::vector<double> gradients_;
  size_t steps_ = 0;
};

}  // namespace mlp::reference
