// One network on the CPU: its parameters, and a batch's way through it.
//
// Each layer is one matrix with the bias as its last row, and each layer's input ends in a column of
// ones. So one product gives the gradient of both.
#pragma once

#include <algorithm>
#include <vector>

#include "../../ops/loss.h"
#include "../common/step.h"
#include "first_layer.h"
#include "units.h"

namespace mlp::simd {

// Values in the shape of the parameters: the weights themselves, a moment, or a gradient.
template <class T>
class Parameters {
 public:
  Parameters() = default;

  MLP_SETUP explicit Parameters(const Network& network) : network_(network) {
    for (int layer = 0; layer < network.layerCount(); ++layer) {
      layers_.emplace_back(network.widths[layer] + 1, network.widths[layer + 1]);
    }
  }

  bool empty() const { return layers_.empty(); }
  PaddedMatrix<T>& operator[](int layer) { return layers_[layer]; }
  const PaddedMatrix<T>& operator[](int layer) const { return layers_[layer]; }

  // From and to the layout of Network. No values stand for zeros.
  __attribute__((noinline)) void load(const std::vector<double>& flat) {
    eachRow([&](T* row, size_t at, int count) {
      for (int i = 0; i < count; ++i) row[i] = flat.empty() ? T(0) : T(flat[at + i]);
    });
  }

  template <class To>
  __attribute__((noinline)) std::vector<To> flat() {
    std::vector<To> values(empty() ? 0 : network_.parameterCount());
    eachRow([&](const T* row, size_t at, int count) { std::copy_n(row, count, values.data() + at); });
    return values;
  }

 private:
  template <class Visit>
  void eachRow(Visit visit) {
    for (int index = 0; index < int(layers_.size()); ++index) {
      const Layer layer = network_.layer(index);
      for (int row = 0; row < layer.inputs + int(network_.bias); ++row) {
        visit(layers_[index].row(row), layer.weightsAt + size_t(row) * layer.outputs, layer.outputs);
      }
    }
  }

  Network network_;
  std::vector<PaddedMatrix<T>> layers_;
};

// A batch's activations. Rows are independent, so threads may work on different ranges at once.
template <class T>
class ForwardPass {
 public:
  MLP_SETUP ForwardPass(const Network& network, const InputLayout& layout, int batch,
                        bool withDropout = false)
      : network_(network), x_(layout, batch) {
    for (int layer = 0; layer < network.layerCount(); ++layer) {
      inputs_.emplace_back(layer > 0 ? batch : 0, network.widths[layer] + 1);
      sums_.emplace_back(batch, network.widths[layer + 1]);
      slopes_.emplace_back(network.activation == Activation::kRelu ? 0 : batch, network.widths[layer + 1]);
      dropoutFactors_.emplace_back(withDropout ? batch : 0, network.widths[layer + 1]);
      for (int row = 0; row < batch && layer > 0; ++row) inputs_[layer].row(row)[network.widths[layer]] = 1;
    }
  }

  BatchInput<T>& x() { return x_; }
  const PaddedMatrix<T>& inputs(int layer) const { return layer > 0 ? inputs_[layer] : x_.dense(); }
  const T* outputs(int row) const { return sums_.back().row(row); }

  void run(const Parameters<T>& weights, const Dropout<T>& dropout, RowRange rows) {
    for (int layer = 0; layer < network_.layerCount(); ++layer) {
      const int depth = network_.widths[layer];
      if (layer == 0) {
        x_.forward(weights[0], network_.widths[1], rows, sums_[0]);
      } else {
        multiply<T>({inputs_[layer].row(rows.first), inputs_[layer].pitch(), 1, weights[layer].row(0),
                     weights[layer].pitch(), rows.count(), network_.widths[layer + 1], depth},
                    sums_[layer].row(rows.first), sums_[layer].pitch());
      }
      withLanes<T>([&](auto /*lanes*/) MLP_INLINE_LAMBDA {
        for (int row = rows.first; row < rows.end; ++row)
          finishRow(layer, row, weights[layer].row(depth), dropout);
      });
    }
  }

  // Takes the gradients at a hidden layer's outputs back through its dropout and its activation.
  void throughUnits(int layer, const Dropout<T>& dropout, RowRange rows, PaddedMatrix<T>& gradients) const {
    const int width = network_.widths[layer + 1];
    withLanes<T>([&](auto /*lanes*/) MLP_INLINE_LAMBDA {
      for (int row = rows.first; row < rows.end; ++row) {
        T* __restrict__ deltas = gradients.row(row);
        if (dropout.active()) applyDropout(dropoutFactors_[layer].row(row), width, deltas);
        if (network_.activation == Activation::kRelu) {
          const T* __restrict__ sums = sums_[layer].row(row);
          for (int i = 0; i < width; ++i) deltas[i] = activateBackward(Activation::kRelu, sums[i], deltas[i]);
        } else {
          const T* __restrict__ slopes = slopes_[layer].row(row);
          for (int i = 0; i < width; ++i) deltas[i] *= slopes[i];
        }
      }
    });
  }

 private:
  MLP_INLINE void finishRow(int layer, int row, const T* __restrict__ bias, const Dropout<T>& dropout) {
    const int width = network_.widths[layer + 1];
    T* __restrict__ sums = sums_[layer].row(row);
    for (int i = 0; i < width; ++i) sums[i] += bias[i];
    if (layer + 1 == network_.layerCount()) return;
    T* __restrict__ out = inputs_[layer + 1].row(row);
    if (network_.activation == Activation::kRelu) {
      for (int i = 0; i < width; ++i) out[i] = relu(sums[i]);
    } else {
      activateRow(network_.activation, sums, width, out, slopes_[layer].row(row));
      out[width] = 1;  // a vector has run over it
    }
    if (!dropout.active()) return;
    drawDropout(dropout, layer, row, width, dropoutFactors_[layer].row(row));
    applyDropout(dropoutFactors_[layer].row(row), width, out);
  }

  Network network_;
  BatchInput<T> x_;
  std::vector<PaddedMatrix<T>> inputs_;  // of each later layer
  std::vector<PaddedMatrix<T>> sums_;    // before the activation
  std::vector<PaddedMatrix<T>> slopes_;
  std::vector<PaddedMatrix<T>> dropoutFactors_;
};

}  // namespace mlp::simd
