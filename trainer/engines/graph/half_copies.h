// The halves that a large float16 step works on: each layer's inputs, weights and deltas, as Panels.
//
// A product's epilogue writes most of them. What is left to rounding_kernel.cuh is the batch, the loss's
// deltas, and weights that something else has changed.
#pragma once

#include <vector>

#include "../engine.h"
#include "product.h"

namespace mlp::graph {

class HalfCopies {
 public:
  explicit HalfCopies(const Job& job) {
    for (int index = 0; index < job.network.layerCount(); ++index) {
      const Layer layer = job.network.layer(index);
      inputs_.push_back(take(job, job.batch(), layer.inputs, job.network.bias));
      weights_.push_back(take(job, layer.inputs, layer.outputs, false));
      deltas_.push_back(take(job, job.batch(), layer.outputs, false));
    }
  }

  const Panels& batch() const { return inputs_.front(); }
  const Panels& weights(int layer) const { return weights_[layer]; }
  const Panels& outputDeltas() const { return deltas_.back(); }

  HalfViews of(Role role, const Product& product) const {
    const int layer = product.layer;
    if (role == Role::kDelta)
      return {deltas_[layer + 1], weights_[layer + 1], deltas_[layer], inputs_[layer + 1]};
    if (role == Role::kForward)
      return {inputs_[layer], weights_[layer], product.raw ? Panels() : inputs_[layer + 1], {}};
    return {inputs_[layer], deltas_[layer], product.raw ? Panels() : weights_[layer], {}};
  }

 private:
  // A column of ones after the last makes the bias's gradient a row of the weights'. Going forward, it meets
  // the zeros below the weights.
  Panels take(const Job& job, int rows, int cols, bool ones) {
    Panels panels{nullptr, rows, cols, roundUp(rows, Panels::kPadTo),
                  roundUp(cols + int(ones), Panels::kPadTo)};
    Buffer<Half>& buffer = owned_.emplace_back(job.data.device(), panels.size() * job.models());
    panels.data = buffer.data();
    if (!ones) return panels;
    const int within = cols % Panels::kCols;
    std::vector<Half> panel(size_t(panels.paddedRows) * Panels::kCols);
    for (int row = 0; row < rows; ++row) panel[Panels::offset(row, within, panels.paddedRows)] = toHalf(1);
    for (int model = 0; model < job.models(); ++model)
      buffer.write(panel, panels.ofModel(model).at(0, cols - within) - panels.data);
    return panels;
  }

  std::vector<Buffer<Half>> owned_;
  std::vector<Panels> inputs_, weights_, deltas_;
};

}  // namespace mlp::graph
