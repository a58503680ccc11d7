// A model's outputs, a piece of the rows at a time, and what turns them into predictions.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "../engines/inference.h"
#include "../files/model_file.h"

namespace mlp {

// The network's outputs for some consecutive rows.
struct OutputPiece {
  int firstRow;
  int rows;
  std::vector<double> values;  // rows x outputs

  std::optional<int> overflowRow() const {
    const auto bad = std::find_if(values.begin(), values.end(), [](double x) { return !std::isfinite(x); });
    if (bad == values.end()) return std::nullopt;
    return firstRow + int(size_t(bad - values.begin()) / (values.size() / rows));
  }

  // Of equal outputs the first wins.
  int likeliest(int row, int classes) const {
    const double* first = &values[size_t(row) * classes];
    int best = 0;
    for (int c = 1; c < classes; ++c)
      best += (c - best) * int(first[c] > first[best]);  // no branch to mispredict
    return best;
  }
};

// Rows that make one piece are used where they lie, so a validation set goes to the GPU only once.
inline void forEachPiece(const Model& model, DeviceData& data, const std::function<void(OutputPiece)>& take) {
  constexpr int kMostOutputs = 1 << 21;
  constexpr int kMostCellsCopied = 1 << 22;
  const auto outputsOf = [&](DeviceData& part) {
    return networkOutputs(part, model.network, model.weights, model.recipe.precision);
  };
  const int rows = data.host().rows;
  const int fitting = kMostOutputs / model.network.outputs();
  if (rows <= fitting) return take({0, rows, outputsOf(data)});

  const int each = std::min(fitting, kMostCellsCopied / model.network.inputs());
  for (int first = 0; first < rows; first += each) {
    std::vector<int> chosen(std::min(each, rows - first));
    std::iota(chosen.begin(), chosen.end(), first);
    const Dataset copied = data.host().select(chosen);
    DeviceData part(data.device(), copied);
    take({first, copied.rows, outputsOf(part)});
  }
}

// Quantiles are trained each for itself. Putting them in order keeps them from crossing, and can only lower
// their loss.
inline void sortQuantiles(const Model& model, std::vector<double>& outputs) {
  const auto count = ptrdiff_t(model.preprocessing.quantiles.size());
  for (auto first = outputs.begin(); count > 1 && first != outputs.end(); first += count) {
    if (std::none_of(first, first + count, [](double x) { return std::isnan(x); }))
      std::sort(first, first + count);
  }
}

// A Poisson model's outputs are the logarithms of its predictions.
inline void undoLink(const Model& model, std::vector<double>& outputs) {
  if (model.recipe.loss != Loss::kPoisson) return;
  for (double& output : outputs) output = exact::exp(output);
}

}  // namespace mlp
