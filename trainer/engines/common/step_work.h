// The work behind step_ops.h and device_data.h, each piece written once for the GPU and the CPU. A piece
// takes a row with a team, or one entry: see run_work.h.
#pragma once

#include "base/half.h"
#include "../../model/dataset.h"
#include "../../ops/loss.h"
#include "step_schedule.h"

namespace mlp {

// Where a feature is stored: in a column of a Dataset's cells, or if it is one-hot, of its categories.
struct FeatureSource {
  int column;
  int category;  // for which it is 1; or -1 for a cell
};

// Writes rows as the network sees them. The padding of `scaled` is left as it is.
template <class Stored, class T>
struct ScaleCells {
  Matrix<const Stored> cells;
  Matrix<const int> categories;
  const int64_t* rowStarts;  // these two are the SparseIndex of sparse rows, or null
  const int* entryColumns;
  const FeatureSource* sources;
  const double *offsets, *divisors;
  const int* order;  // the dataset's row for each of `scaled`; or null for all the rows in turn
  Matrix<T> scaled;

  MLP_HOST_DEVICE Stored unscaled(int row, int feature) const {
    if (rowStarts != nullptr) {
      const int64_t entry = findEntry(rowStarts, entryColumns, row, feature);
      return entry < 0 ? Stored(0) : cells.data[entry];
    }
    const FeatureSource source = sources[feature];
    return source.category < 0 ? cells(row, source.column)
                               : Stored(categories(row, source.column) == source.category);
  }

  MLP_HOST_DEVICE void operator()(int row, int col) const {
    const Stored cell = unscaled(order != nullptr ? order[row] : row, col);
    if constexpr (kIsHalf<T>) {
      scaled(row, col) = toHalf(scaledCell<float>(cell, offsets[col], divisors[col]));
    } else {
      scaled(row, col) = scaledCell<T>(cell, offsets[col], divisors[col]);
    }
  }
};

// A task is up to kRowsPerTask rows of the batch of one step of one model.
template <class T>
struct FillSchedule {
  RecipeTable table;
  int64_t first;
  int count;
  StepSchedule<T> schedule;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int task) const {
    const int step = task / parts() % count;
    const int model = task / parts() / count;
    const int begin = task % parts() * kRowsPerTask;
    const Recipe recipe = table.recipes[model];
    const StepPlace place = placeOf(recipe, table.datasetRows, first + step);
    const int* fixedOrder =
        recipe.shuffle == Shuffle::kOnce ? table.fixedOrders + size_t(model) * table.datasetRows : nullptr;
    team.each(lesser(int(kRowsPerTask), schedule.batch - begin), [&](int offset) MLP_INLINE_LAMBDA {
      const int i = begin + offset;
      schedule.rows(model, step)[i] =
          i < place.rows ? datasetRow(recipe, table.datasetRows, fixedOrder, place, i) : 0;
    });
    if (begin > 0 || step % 32 != 0) return;  // a step's rates take long, so each lane works out another's
    team.each(lesser(32, count - step), [&](int later) MLP_INLINE_LAMBDA {
      schedule.step(model, step + later) = stepOf<T>(recipe, table.datasetRows, first + step + later);
    });
  }

  static constexpr int kRowsPerTask = 128;
  MLP_HOST_DEVICE int parts() const { return ceilDiv(schedule.batch, int(kRowsPerTask)); }
};

template <class T>
struct MeanLosses {
  StepSchedule<T> schedule;
  int count;
  Matrix<double> means;
  int first;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int task) const {
    const int model = task / count;
    const int step = task % count;
    const double mean = meanLoss(team, schedule.rowLosses(model, step), schedule.step(model, step).rows);
    team.each(1, [&](int) MLP_INLINE_LAMBDA { means(model, first + step) = mean; });
  }
};

template <class T>
struct GatherRows {
  Matrix<const T> features;
  const int *labels, *order;
  Matrix<T> batch;
  int* batchLabels;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int row) const {
    const int from = order[row];
    team.each(batch.cols, [&](int col) MLP_INLINE_LAMBDA { batch(row, col) = features(from, col); });
    if (labels != nullptr) team.each(1, [&](int) MLP_INLINE_LAMBDA { batchLabels[row] = labels[from]; });
  }
};

template <class T>
struct ActivateUnits {
  Activation activation;
  Matrix<T> sums, outputs;

  MLP_HOST_DEVICE void operator()(int row, int unit) const {
    outputs(row, unit) = activate(activation, sums(row, unit));
  }
};

template <class T>
struct ActivateUnitsBackward {
  Activation activation;
  Matrix<T> sums, deltas;

  MLP_HOST_DEVICE void operator()(int row, int unit) const {
    deltas(row, unit) = activateBackward(activation, sums(row, unit), deltas(row, unit));
  }
};

template <class T>
struct DropUnits {
  Dropout<T> dropout;
  int layer;
  Matrix<T> values;

  MLP_HOST_DEVICE void operator()(int row, int unit) const {
    values(row, unit) = dropout.apply(values(row, unit), layer, row, unit);
  }
};

template <class T>
struct TakeLoss {
  ScheduledStep<T> step;
  LossRule<T> rule;
  Targets<T> targets;
  const T* rowWeights;  // or null for ones
  int count;
  PerModel<T> outputs, deltas;

  MLP_EITHER_SIDE
  template <class Team>
  MLP_HOST_DEVICE void operator()(const Team& team, int task) const {
    const int model = task / outputs.first.rows;
    const int row = task % outputs.first.rows;
    const Step<T>& settings = step.settings(model);
    if (row >= settings.rows) return;
    const int from = step.rows(model)[row];
    const T loss = anyRowLoss(team, rule, settings.smoothing, settings.perRow, targets.row(from, count),
                              rowWeights != nullptr ? rowWeights[from] : T(1), count, outputs[model].row(row),
                              deltas[model].row(row));
    team.each(1, [&](int) MLP_INLINE_LAMBDA { step.losses(model)[row] = loss; });
  }
};

template <class T>
struct ApplyGradients {
  ScheduledStep<T> step;
  UpdateRule<T> rule;
  const uint8_t* isBias;  // for each parameter; or null, if the models have no penalty
  Matrix<const T> gradients;
  const T* squares;  // each gradient's squared length, or null for no clipping
  DeviceState<T> state;

  MLP_HOST_DEVICE void operator()(int model, int index) const {
    const Step<T>& settings = step.settings(model);
    T gradient = gradients(model, index);
    if (squares != nullptr) gradient = exact::mul(gradient, clipFactor(squares[model], settings.clipNorm));
    const int own = step.firstModel + model;
    T unused = 0;
    anyUpdate(rule, settings.rates, isBias != nullptr && isBias[index] != 0, gradient,
              state.weights(own, index), state.first(own, index),
              rule.optimizer == Optimizer::kAdamW ? state.second(own, index) : unused);
  }
};

// The launches on a GPU. launchers.cu has one for each piece above.
template <class Work>
void launchRowWork(const char* name, int rows, const Work& work);
template <class Work>
void launchEntryWork(const char* name, int rows, int cols, const Work& work);

// sums[row] = the sum of that row's squares. `scratch` takes the sums of its chunks (ops/long_sum.h).
template <class T>
void launchSumsOfSquares(Matrix<const T> values, T* scratch, T* sums);

}  // namespace mlp
