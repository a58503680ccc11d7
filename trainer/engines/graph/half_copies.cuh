// The halves that a large float16 step works on: each layer's inputs, weights and deltas, as Panels.
//
// A product's epilogue writes most of them. What is left to round here is the batch, the loss's deltas, and
// weights that something else has changed.
#pragma once

#include <vector>

#include "views.cuh"

namespace mlp::graph {

struct Rounding {
  static constexpr int kRows = 32, kThreads = kRows * Panels::kCols / 4;

  ScheduledStep<float> step;
  View from;
  Panels to;
  float scale;
  bool ofBatch;  // rows past a short batch's end then become zeros, and so add nothing to a gradient
};

// to = scale * from. A block owns 32 rows of one panel (x) of one model (y), and a thread one quad.
template <class Work>
__global__ void __launch_bounds__(Work::kThreads) roundToHalves(MLP_GRID_CONSTANT Work work) {
  const int model = blockIdx.y;
  const Panels to = work.to.ofModel(model);
  const int panels = ceilDiv(to.cols, Panels::kCols);
  const int row = blockIdx.x / panels * Work::kRows + threadIdx.x / 8;
  const int col = blockIdx.x % panels * Panels::kCols + threadIdx.x % 8 * 4;
  const int rows = work.ofBatch ? work.step.settings(model).rows : to.rows;
  const int source = work.from.gathered && row < rows ? work.step.rows(model)[row] : row;
  gridDependencyWait();
  if (row >= to.rows || col >= to.cols) return;
  Quad values = row < rows ? Rows(work.from, model).load(source, col) : Quad{};
  MLP_UNROLL
  for (int i = 0; i < 4; ++i) values[i] *= work.scale;
  to.store(row, col, values);
}

inline void launchRounding(const Rounding& work, bool overlap) {
  const int blocks = ceilDiv(work.to.rows, Rounding::kRows) * ceilDiv(work.to.cols, Panels::kCols);
  launchDependent<roundToHalves<Rounding>>("roundToHalves", overlap, dim3(blocks, work.step.models),
                                           Rounding::kThreads, 0, work);
}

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
