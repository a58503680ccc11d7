// Trains one model on the CPU. A step is two parallel jobs:
//   by rows        load, forward through every layer, the loss, and the deltas back down
//   by parameters  the gradient of a strip of one layer, applied while it is still in the cache
#pragma once

#include <algorithm>
#include <vector>

#include "../../ops/sum_of_squares.h"
#include "../engine.h"
#include "../common/step_schedule.h"
#include "model.h"

namespace mlp::simd {

template <class T>
class Learner {
 public:
  MLP_SETUP Learner(const Job& job, int model, const InputRows<T>& inputs)
      : data_(job.data.host()),
        rows_(job.rows()),
        batch_(job.batch()),
        network_(job.network),
        recipe_(job.recipes[model]),
        fixedOrder_(recipe_.shuffle == Shuffle::kOnce ? fixedShuffle(rows_, recipe_.seed)
                                                      : std::vector<int>()),
        weights_(network_),
        first_(network_),
        inputs_(inputs),
        pass_(network_, inputs, job.batch(), recipe_.dropout > 0),
        losses_(job.batch()) {
    if (recipe_.optimizer == Optimizer::kAdamW) second_ = Parameters<T>(network_);
    if (recipe_.clipNorm > 0) gradients_ = Parameters<T>(network_);
    for (int layer = 0; layer < network_.layerCount(); ++layer) {
      const int inputs = network_.widths[layer];
      const int outputs = network_.widths[layer + 1];
      deltas_.emplace_back(job.batch(), outputs);
      transposed_.emplace_back(layer > 0 ? outputs : 0, inputs);
      addStrips(layer, layer == 0 ? inputs_.layout().bands() : std::vector<Band>{{{0, inputs}, 0}});
    }
  }

  MLP_SETUP ~Learner() = default;

  void load(const TrainingState& state) {
    weights_.load(state.weights);
    first_.load(state.firstMoment);
    second_.load(state.secondMoment);
    for (const Strip& strip : strips_) transpose(strip);
  }

  TrainingState save() {
    return {weights_.template flat<double>(), first_.template flat<double>(),
            second_.template flat<double>()};
  }

  void setRate(double rate) { recipe_.learningRate = rate; }

  // Takes `team` of the threads. Returns the batch's mean loss.
  double step(int64_t number, ThreadPool& threads, int team) {
    const Step<T> step = stepOf<T>(recipe_, rows_, number);
    const StepPlace place = placeOf(recipe_, rows_, number);

    const int tasks = std::min(roundUp(ceilDiv(step.rows, kMostRowsPerTask), team), ceilDiv(step.rows, 8));
    const int rowsPerTask = roundUp(ceilDiv(step.rows, tasks), 4);
    threads.forEach(ceilDiv(step.rows, rowsPerTask), team, [&](int task) {
      takeDeltas(step, place, {task * rowsPerTask, std::min((task + 1) * rowsPerTask, step.rows)});
    });

    pass_.x().transposeTerms(step.rows);
    if (gradients_.empty()) {
      threads.forEach(int(strips_.size()), team, [&](int task) { learn(step, strips_[task]); });
    } else {
      learnClipped(step, threads, team);
    }
    return meanLoss(SerialTeam(), losses_.data(), step.rows);
  }

 private:
  static constexpr int kMostRowsPerTask = 64;
  static constexpr int kStripRows = 48;   // a whole number of every micro-kernel's tiles
  static constexpr int kPatchCols = 128;  // a strip's gradient is formed this many columns at a time
  static constexpr int kThinOutputs = 4;
  static constexpr int kPatchPitch = kPatchCols + 16;

  struct Strip {
    int layer;
    RowRange rows;
    int column;  // of its first row among the layer's dense inputs, or -1 in a sparse band
  };

  // The bias is one more row, whose input is the column of ones.
  void addStrips(int layer, std::vector<Band> bands) {
    const int inputs = network_.widths[layer];
    if (bands.back().isSparse()) bands.push_back({{inputs, inputs}, inputs_.layout().denseColumns()});
    bands.back().features.end += int(network_.bias);
    for (const auto& [features, column] : bands) {
      for (int row = features.first; row < features.end; row += kStripRows) {
        strips_.push_back({layer,
                           {row, std::min(row + kStripRows, features.end)},
                           column < 0 ? -1 : column + row - features.first});
      }
    }
  }

  void takeDeltas(const Step<T>& step, const StepPlace& place, RowRange rows) {
    int dataRows[kMostRowsPerTask];
    for (int row = rows.first; row < rows.end; ++row) {
      dataRows[row - rows.first] = datasetRow(recipe_, rows_, fixedOrder_.data(), place, row);
      inputs_.prefetch(dataRows[row - rows.first]);
    }
    for (int row = rows.first; row < rows.end; ++row) pass_.x().setRow(row, dataRows[row - rows.first]);
    pass_.run(weights_, step.dropout, rows);

    const int outputs = network_.outputs();
    std::vector<T> values(data_.classWeights.begin(), data_.classWeights.end());
    const LossRule<T> rule{recipe_.loss, recipe_.pinsFirstLogit(), quantiles_.data()};
    runSeries([&]() MLP_INLINE_LAMBDA {
      for (int row = rows.first; row < rows.end; ++row) {
        const size_t at = dataRows[row - rows.first];
        if (data_.labels.empty())
          values.assign(&data_.targets[at * outputs], &data_.targets[at * outputs] + outputs);
        const RowTarget<T> target{data_.labels.empty() ? 0 : data_.labels[at],
                                  values.empty() ? nullptr : values.data()};
        losses_[row] =
            anyRowLoss(SerialTeam(), rule, step.smoothing, step.perRow, target, T(data_.weightOf(int(at))),
                       outputs, pass_.outputs(row), deltas_.back().row(row));
      }
    });

    for (int layer = network_.layerCount() - 1; layer > 0; --layer) {
      multiply<T>(
          {deltas_[layer].row(rows.first), deltas_[layer].pitch(), 1, transposed_[layer].row(0),
           transposed_[layer].pitch(), rows.count(), network_.widths[layer], network_.widths[layer + 1]},
          deltas_[layer - 1].row(rows.first), deltas_[layer - 1].pitch());
      pass_.throughUnits(layer - 1, step.dropout, rows, deltas_[layer - 1]);
    }
  }

  // The gradient of some columns of a strip.
  void takeGradient(const Step<T>& step, const Strip& strip, int firstCol, int cols, T* out,
                    ptrdiff_t pitch) {
    const PaddedMatrix<T>& inputs = pass_.inputs(strip.layer);
    const PaddedMatrix<T>& deltas = deltas_[strip.layer];
    if (strip.column < 0)
      return pass_.x().sparseGradient(strip.rows, deltas.row(0) + firstCol, deltas.pitch(), cols, out, pitch);
    if (strip.layer > 0 && network_.widths[strip.layer + 1] <= kThinOutputs)
      return takeThinGradient(inputs.row(0) + strip.column, inputs.pitch(), deltas, step.rows, strip, out,
                              pitch);
    multiply<T>({inputs.row(0) + strip.column, 1, inputs.pitch(), deltas.row(0) + firstCol, deltas.pitch(),
                 strip.rows.count(), cols, step.rows, batch_},
                out, pitch);
  }

  // A few outputs would leave a vector nearly empty. So this forms the transpose, dYᵀ·H, along the inputs.
  void takeThinGradient(const T* inputs, ptrdiff_t inputPitch, const PaddedMatrix<T>& deltas, int rows,
                        const Strip& strip, T* out, ptrdiff_t pitch) {
    alignas(kCacheLine) T transposed[kThinOutputs][roundUp(kStripRows, kStripCols)];
    multiply<T>({deltas.row(0), 1, deltas.pitch(), inputs, inputPitch, kThinOutputs, strip.rows.count(), rows,
                 batch_},
                transposed[0], std::size(transposed[0]));
    for (int row = 0; row < strip.rows.count(); ++row, out += pitch) {
      std::fill_n(out, kCacheLine / sizeof(T), T(0));
      for (int col = 0; col < kThinOutputs; ++col) out[col] = transposed[col][row];
    }
  }

  void learn(const Step<T>& step, const Strip& strip) {
    alignas(kCacheLine) T patch[kStripRows * kPatchPitch];
    const int outputs = network_.widths[strip.layer + 1];
    for (int col = 0; col < outputs; col += kPatchCols) {
      const int cols = std::min(int(kPatchCols), outputs - col);
      takeGradient(step, strip, col, cols, patch, kPatchPitch);
      update(step.rates, strip, {col, col + cols}, patch, kPatchPitch);
    }
    transpose(strip);
  }

  // The whole gradient's length must be known before any of it is applied.
  void learnClipped(const Step<T>& step, ThreadPool& threads, int team) {
    threads.forEach(int(strips_.size()), team, [&](int task) {
      const Strip& strip = strips_[task];
      PaddedMatrix<T>& gradient = gradients_[strip.layer];
      takeGradient(step, strip, 0, network_.widths[strip.layer + 1], gradient.row(strip.rows.first),
                   gradient.pitch());
    });
    const std::vector<T> flat = gradients_.template flat<T>();
    const T factor = clipFactor(sumOfSquares(threads, flat.data(), flat.size()), step.clipNorm);
    threads.forEach(int(strips_.size()), team, [&](int task) {
      const Strip& strip = strips_[task];
      PaddedMatrix<T>& gradient = gradients_[strip.layer];
      for (T* value = gradient.row(strip.rows.first); value != gradient.row(strip.rows.end); ++value)
        *value *= factor;
      update(step.rates, strip, {0, network_.widths[strip.layer + 1]}, gradient.row(strip.rows.first),
             gradient.pitch());
      transpose(strip);
    });
  }

  void update(const UpdateRates<T>& stepRates, const Strip& strip, RowRange cols, const T* gradients,
              ptrdiff_t pitch) {
    withLanes<T>([&](auto lanes) MLP_INLINE_LAMBDA {
      using V = typename decltype(lanes)::Type;
      const UpdateRates<T> rates = stepRates;  // copies that no store can change stay in registers
      const UpdateRule<T> rule = updateRuleOf<T>(recipe_);
      const int count = cols.count();
      for (int row = strip.rows.first; row < strip.rows.end; ++row) {
        const T* gradient = gradients + (row - strip.rows.first) * pitch;
        T* weights = weights_[strip.layer].row(row) + cols.first;
        T* firsts = first_[strip.layer].row(row) + cols.first;
        T* seconds = second_.empty() ? nullptr : second_[strip.layer].row(row) + cols.first;
        const bool isBias = row == network_.widths[strip.layer];
        for (int i = 0; i < count; i += V::kWidth) {
          V weight(weights + i);
          V first(firsts + i);
          V second = seconds != nullptr ? V(seconds + i) : first;
          anyUpdate(rule, rates, isBias, V(gradient + i), weight, first, second);
          if (seconds != nullptr) second.store(seconds + i);
          weight.store(weights + i);
          first.store(firsts + i);
        }
      }
    });
  }

  // Deltas go down through the transposed weights, and the micro-kernel reads b along its rows.
  void transpose(const Strip& strip) {
    if (strip.layer == 0) return;
    const PaddedMatrix<T>& from = weights_[strip.layer];
    const int end = std::min(strip.rows.end, network_.widths[strip.layer]);
    for (int col = 0; col < network_.widths[strip.layer + 1]; ++col) {
      T* to = transposed_[strip.layer].row(col);
      for (int row = strip.rows.first; row < end; ++row) to[row] = from.row(row)[col];
    }
  }

  const Dataset& data_;
  int rows_, batch_;
  Network network_;
  Recipe recipe_;
  std::vector<T> quantiles_{data_.quantiles.begin(), data_.quantiles.end()};
  std::vector<int> fixedOrder_;
  Parameters<T> weights_, first_, second_, gradients_;
  std::vector<PaddedMatrix<T>> transposed_;
  const InputRows<T>& inputs_;
  ForwardPass<T> pass_;
  std::vector<PaddedMatrix<T>> deltas_;
  std::vector<T> losses_;
  std::vector<Strip> strips_;
};

}  // namespace mlp::simd
