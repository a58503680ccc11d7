// What a recipe means for one step: its rows, rates and dropout. Any device can work it out.
#pragma once

#include "../../ops/cos_power.h"
#include "../../model/streams.h"
#include "../../model/recipe.h"
#include "../../ops/activation.h"
#include "../../ops/optimizer.h"

namespace mlp {

template <class T>
struct alignas(16) Step {  // so that TMA can move it
  int rows;                // the last batch of an epoch may be short
  T perRow;
  T smoothing;
  T clipNorm;
  UpdateRates<T> rates;
  Dropout<T> dropout;
};

// A power of two that lifts gradients, which carry a factor of 1 / batch, clear of float16's underflow.
MLP_HOST_DEVICE float lossScaleFor(int batch) {
  float scale = 1;
  while (scale < float(batch)) scale += scale;
  return scale;
}

// Where a step falls in the run.
struct StepPlace {
  int epoch;
  int firstRow;  // its place in the epoch's order
  int rows;
  int64_t totalSteps;
};

MLP_HOST_DEVICE StepPlace placeOf(const Recipe& recipe, int datasetRows, int64_t step) {
  const int batch = lesser(recipe.batch, datasetRows);
  const int perEpoch = ceilDiv(datasetRows, batch);
  const int firstRow = int(step % perEpoch) * batch;
  return {int(step / perEpoch), firstRow, lesser(batch, datasetRows - firstRow),
          int64_t(recipe.epochs) * perEpoch};
}

// Schedule::kAdaptive is constant here, and Trainer cuts its rate.
MLP_HOST_DEVICE double learningRateAt(const Recipe& recipe, int datasetRows, int64_t step) {
  static_assert(areAll(Schedule::kConstant, Schedule::kCosine, Schedule::kInvScaling, Schedule::kAdaptive));
  if (recipe.schedule == Schedule::kConstant || recipe.schedule == Schedule::kAdaptive)
    return recipe.learningRate;
  const StepPlace place = placeOf(recipe, datasetRows, step);
  if (recipe.schedule == Schedule::kInvScaling) {  // by the rows seen before this epoch
    if (place.epoch == 0 && recipe.before.steps == 0) return recipe.learningRate;
    const auto seen = double(recipe.before.rows + int64_t(place.epoch) * datasetRows);
    return exact::mul(recipe.learningRate, exact::exp(exact::mul(-recipe.power, exact::log(seen + 1))));
  }
  // (1 + cos x) / 2 is taken as cos^2(x / 2), which stays accurate, and above zero, at the end of a long run.
  const double cosine = exact::cos(exact::mul(1.5707963267948966, double(step) / double(place.totalSteps)));
  return exact::mul(recipe.learningRate, exact::mul(cosine, cosine));
}

// `rows` are the step's own.
template <class T>
MLP_HOST_DEVICE UpdateRates<T> ratesAt(const Recipe& recipe, int datasetRows, int64_t step, int rows) {
  static_assert(areAll(Optimizer::kSgd, Optimizer::kAdamW, Optimizer::kLbfgs));
  if (recipe.optimizer == Optimizer::kLbfgs) return {T(double(rows) / datasetRows), 0, 0, 0, 0, 0, 0};
  const double rate = learningRateAt(recipe, datasetRows, step);
  const bool asPyTorch = recipe.convention == Convention::kPyTorch;
  const T penalty = T(recipe.penalty(rows));
  if (recipe.optimizer == Optimizer::kAdamW) {
    // PyTorch corrects the second moment's bias before it adds epsilon, and scikit-learn after.
    const int64_t taken = recipe.before.steps + step + 1;
    const double corrected = rate / (1 - exact::power(recipe.momentum, taken));
    const double root = exact::sqrt(1 - exact::power(recipe.beta2, taken));
    return {T(asPyTorch ? corrected : exact::mul(corrected, root)),
            T(recipe.momentum),
            T(exact::fma(-rate, recipe.weightDecay, 1.0)),
            T(1 - recipe.momentum),
            T(asPyTorch ? 1 / root : 1),
            penalty,
            0};
  }
  // Our velocity includes the rate, as scikit-learn's does, and PyTorch's does not. Rescaling it as the rate
  // moves gives PyTorch's.
  const double before = asPyTorch ? learningRateAt(recipe, datasetRows, greater<int64_t>(step - 1, 0)) : 0;
  const double momentum = before > 0 ? exact::mul(recipe.momentum, rate / before) : recipe.momentum;
  return {
      T(rate), T(momentum), T(recipe.weightDecay), 0, 0, penalty, T(recipe.nesterov ? recipe.momentum : 0)};
}

template <class T>
UpdateRule<T> updateRuleOf(const Recipe& recipe) {
  return {recipe.optimizer, {T(recipe.beta2), T(1 - recipe.beta2), T(recipe.epsilon)}};
}

template <class T>
MLP_HOST_DEVICE Step<T> stepOf(const Recipe& recipe, int datasetRows, int64_t step) {
  const StepPlace place = placeOf(recipe, datasetRows, step);
  return {place.rows,
          T(recipe.gradientScale()) / T(place.rows),
          T(recipe.labelSmoothing),
          T(recipe.clipNorm),
          ratesAt<T>(recipe, datasetRows, step, place.rows),
          Dropout<T>::at(recipe.dropout, recipe.seed, recipe.before.steps + step)};
}

// The dataset's row for row `index` of a batch. `fixedOrder` is read for Shuffle::kOnce only.
MLP_HOST_DEVICE int datasetRow(const Recipe& recipe, int datasetRows, const int* fixedOrder,
                               const StepPlace& place, int index) {
  static_assert(areAll(Shuffle::kNever, Shuffle::kOnce, Shuffle::kEpoch));
  int row = place.firstRow + index;
  if (recipe.shuffle == Shuffle::kOnce) row = fixedOrder[row];
  if (recipe.shuffle == Shuffle::kEpoch)
    row = permutedIndex(row, datasetRows,
                        streamFor(recipe.seed, Purpose::kEpochOrder, recipe.before.epochs + place.epoch));
  return row < recipe.heldOutAt ? row : row + recipe.heldOutRows;
}

}  // namespace mlp
