// Runs the bias, ReLU, column sum and SGD kernels on host arrays, and judges each by its operands.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "kernel_call.h"

namespace mlp::course::audited {

constexpr const char* kReadOutOfBounds = "it read past the end of an operand; check the index and its guard";
constexpr const char* kIndexing =
    "the index, its type and its stride, its guard, and that the grid is rounded up and sized afresh in each "
    "call";
constexpr const char* kUntouched = "left untouched";

inline Suspect unchanged(const Array2d& before,
                         const char* cause = "nothing is written: the values are as they were") {
  return {cause, [=] { return before; }};
}

inline std::string sized(const std::string& name, Matrix<const float> matrix) {
  return format("%s, %d x %d", name.c_str(), matrix.rows, matrix.cols);
}

inline void addBias(const Audit& audit, Matrix<float> values, const float* bias) {
  const std::string name = audit.nameOf(values.data, "values");
  const std::string biasName = audit.nameOf(bias, "bias");
  const Array2d before = arrayOf(values);
  KernelCall call(audit, "addBias", "bias", biasName + " added to " + sized(name, values));
  call.run(audit.kernels.addBias, call.changed(name, values), call.input(biasName, bias, values.cols));

  const auto added = [&](auto pick) {
    return tabulate(values.rows, values.cols,
                    [&](int row, int col) { return before(row, col) + bias[pick(row, col)]; });
  };
  const Suspect byRow{"the bias is indexed by row; it goes by column",
                      [&] { return added([&](int row, int) { return row % values.cols; }); }};
  const Suspect stored{"the bias replaces the values; it is added to them", [&] {
                         return tabulate(values.rows, values.cols, [&](int, int col) { return bias[col]; });
                       }};
  const Suspect twice{"given the bias twice", [&] {
                        return tabulate(values.rows, values.cols,
                                        [&](int row, int col) { return before(row, col) + 2.0 * bias[col]; });
                      }};
  call.expect(name, values, within(added([](int, int col) { return col; }), 2 * FLT_EPSILON, FLT_MIN),
              {{unchanged(before), byRow, stored},
               "it read past the end of the bias, which goes by column",
               kIndexing,
               {unchanged(before, kUntouched), twice}});
}

inline void reluForward(const Audit& audit, Matrix<float> values) {
  const std::string name = audit.nameOf(values.data, "values");
  const Array2d before = arrayOf(values);
  KernelCall call(audit, "reluForward", "relu", "the ReLU of " + sized(name, values));
  call.run(audit.kernels.reluForward, call.changed(name, values));
  call.expect(name, values, within(mapped(before, [](double z) { return std::max(z, 0.0); }), 0, FLT_MIN),
              {{unchanged(before)}, kReadOutOfBounds, kIndexing, {unchanged(before, kUntouched)}});
}

inline void reluBackward(const Audit& audit, Matrix<const float> activations, Matrix<float> gradients) {
  const std::string name = audit.nameOf(gradients.data, "gradients");
  const Array2d before = arrayOf(gradients);
  KernelCall call(audit, "reluBackward", "relu", "the ReLU mask on " + sized(name, gradients));
  call.run(audit.kernels.reluBackward, call.input(audit.nameOf(activations.data, "activations"), activations),
           call.changed(name, gradients));

  const auto keptWhere = [&](auto kept) {
    return tabulate(before.rows, before.cols,
                    [&](int row, int col) { return kept(row, col) ? before(row, col) : 0; });
  };
  const std::vector<Suspect> suspects{
      unchanged(before, "nothing is masked. A unit that was off has activation 0, so test with >, not >="),
      {"the mask is the wrong way round",
       [&] { return keptWhere([&](int r, int c) { return activations(r, c) <= 0; }); }},
      {"the mask tests the gradient, not the activation",
       [&] { return keptWhere([&](int r, int c) { return before(r, c) > 0; }); }}};
  call.expect(name, gradients,
              within(keptWhere([&](int r, int c) { return activations(r, c) > 0; }), 0, FLT_MIN),
              {suspects,
               kReadOutOfBounds,
               std::string("that a gradient stays just where its activation is above 0; ") + kIndexing,
               {unchanged(before, kUntouched)}});
}

// Sums matrices with a single row of ones, to see how often each row counts.
inline std::string rowsCounted(const Audit& audit, int rows, int cols) {
  std::vector<size_t> missed;
  std::vector<size_t> repeated;
  for (int row = 0; row < rows && missed.size() + repeated.size() < 64; ++row) {
    std::vector<float> ones(size_t(rows) * cols, 0);
    std::fill_n(&ones[size_t(row) * cols], cols, 1.0F);
    std::vector<float> sums(cols);
    KernelCall call(audit, "columnSum", "column_sum", "the column sums of one row of ones");
    call.run(audit.kernels.columnSum, call.input("values", {ones.data(), rows, cols}),
             call.output("sums", {sums.data(), 1, cols}).data);
    if (*std::min_element(sums.begin(), sums.end()) < 1) missed.push_back(row);
    if (*std::max_element(sums.begin(), sums.end()) > 1) repeated.push_back(row);
  }
  return (missed.empty() ? "" : "rows that are left out of a sum: " + asRanges(missed) + "\n  ") +
         (repeated.empty() ? "" : "rows that are added more than once: " + asRanges(repeated) + "\n  ");
}

inline void columnSum(const Audit& audit, Matrix<const float> values, float* sums) {
  const std::string name = audit.nameOf(sums, "sums");
  const std::string valuesName = audit.nameOf(values.data, "values");
  const Matrix<float> out(sums, 1, values.cols);
  KernelCall call(audit, "columnSum", "column_sum",
                  name + " = the column sums of " + sized(valuesName, values));
  call.run(audit.kernels.columnSum, call.input(valuesName, values), call.output(name, out).data);

  const Array2d right = columnSums(arrayOf(values));
  const Array2d allowed =
      within(columnSums(magnitudes(arrayOf(values))), sumTolerance(values.rows), values.rows * FLT_MIN)
          .allowed;
  Diagnosis diagnosis{{{"it takes the mean; dlogits are already divided by the rows",
                        [&] { return mapped(right, [&](double sum) { return sum / values.rows; }); }}},
                      "it stores a NaN: it read past the last row, or memory that nothing wrote; is a "
                      "counter reset between calls?",
                      "that each row is added once, to its own column's sum; a tree that halves its threads "
                      "needs a power of two",
                      {},
                      [&] { return rowsCounted(audit, values.rows, std::min(values.cols, 64)); }};
  for (const int chunk : {1, 2, 4, 8, 16, 32, 64}) {
    const int kept = (values.rows - 1) / chunk * chunk;
    diagnosis.suspects.push_back({format("it adds only the first %d of the %d rows", kept, values.rows),
                                  [=] { return columnSums(arrayOf(values.slice(0, kept))); }});
  }
  call.expect(name, out, {right, allowed}, diagnosis);
}

constexpr double kStepRelative = 1e-5;
constexpr double kStepAbsolute = 1e-6;

inline void momentumStep(const Audit& audit, float* weights, float* velocity, const float* gradients,
                         int count, float rate, float momentum) {
  const Moved before{{weights, weights + count}, {velocity, velocity + count}};
  KernelCall call(audit, "momentumStep", "sgd", format("the update of %d parameters", count));
  call.run(audit.kernels.momentumStep, call.changed("weights", {weights, 1, count}).data,
           call.changed("velocity", {velocity, 1, count}).data, call.input("gradients", gradients, count),
           count, rate, momentum);

  const auto stepped = [&](double usedRate, double usedMomentum, int times = 1) {
    Moved state = before;
    for (int step = 0; step < times; ++step) state.step(gradients, usedRate, usedMomentum);
    return state;
  };
  const Moved right = stepped(rate, momentum);
  const TensorPlace all{audit.nameOf(weights, ""), 0, 1, count};
  const TensorPlace& last = audit.recipe.tensors.back();
  const bool wholeNetwork = size_t(count) == last.first + size_t(last.rows) * last.cols;
  for (const TensorPlace& tensor : wholeNetwork ? audit.recipe.tensors : std::vector{all}) {
    const auto partOf = [&](const std::vector<double>& buffer) {
      return arrayOf(Matrix<const double>(&buffer[tensor.first], tensor.rows, tensor.cols));
    };
    const auto expect = [&](const std::string& name, const float* got, auto part, const char* ifUnchanged) {
      const auto as = [&](double usedRate, double usedMomentum, int times = 1) {
        return [=, &stepped] { return partOf(stepped(usedRate, usedMomentum, times).*part); };
      };
      call.expect(
          name + (tensor.name.empty() ? "" : " of ") + tensor.name,
          {got + tensor.first, tensor.rows, tensor.cols},
          within(partOf(right.*part), kStepRelative, kStepAbsolute),
          {{unchanged(partOf(before.*part), ifUnchanged),
            {"the gradient's sign is wrong: rate * gradient is subtracted", as(-rate, momentum)},
            {"the old velocity is left out", as(rate, 0)},
            {"rate and momentum are swapped", as(momentum, rate)},
            {"the momentum is a constant; take it from the argument", as(rate, audit.recipe.momentum)},
            {"the rate is a constant; take it from the argument", as(audit.recipe.rate, momentum)},
            {"rate and momentum are constants; take them from the arguments",
             as(audit.recipe.rate, audit.recipe.momentum)}},
           kReadOutOfBounds,
           std::string(kIndexing) +
               "; velocity = momentum * velocity - rate * gradient, then weight += the new velocity",
           {unchanged(partOf(before.*part), kUntouched), {"updated twice", as(rate, momentum, 2)}}});
    };
    expect("weights", weights, &Moved::weights, "these weights are never updated");
    expect("velocity", velocity, &Moved::velocity, "the new velocity is never stored");
  }
}

}  // namespace mlp::course::audited
