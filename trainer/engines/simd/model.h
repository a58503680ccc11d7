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

  MLP_SETUP explicit Parameters(const Network& network) : network_(network), nonzero_(network.layerCount()) {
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

  // For weights that will not change. The hidden layers of an ensemble are zeros but for a block of each
  // member's on the diagonal, and a product need not multiply by those.
  MLP_SETUP void findZeros() {
    for (int index = 1; index < network_.layerCount(); ++index) {
      const Layer layer = network_.layer(index);
      for (int col = 0; col < layer.outputs; col += kStripCols) {
        const auto isZero = [&](int row) {
          const T* strip = layers_[index].row(row) + col;
          return std::count(strip, strip + std::min(kStripCols, layer.outputs - col), T(0)) ==
                 std::min(kStripCols, layer.outputs - col);
        };
        RowRange& rows = nonzero_[index].emplace_back(RowRange{0, layer.inputs});
        while (rows.count() > 0 && isZero(rows.first)) ++rows.first;
        while (rows.count() > 0 && isZero(rows.end - 1)) --rows.end;
      }
    }
  }

  // As in Product.
  const RowRange* nonzero(int layer) const {
    return nonzero_[layer].empty() ? nullptr : nonzero_[layer].data();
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
  std::vector<std::vector<RowRange>> nonzero_;
};

// A batch's activations. Rows are independent, so threads may work on different ranges at once.
template <class T>
class ForwardPass {
 public:
  MLP_SETUP ForwardPass(const Network& network, const InputRows<T>& rows, int batch, bool withDropout = false)
      : network_(network), x_(rows, batch) {
    for (int layer = 0; layer < network.layerCount(); ++layer) {
      inputs_.emplace_back(layer > 0 ? batch : 0, network.widths[layer] + 1);
      sums_.emplace_back(isInPlace(layer) ? 0 : batch, network.widths[layer + 1]);
      slopes_.emplace_back(network.activation == Activation::kRelu ? 0 : batch, network.widths[layer + 1]);
      dropoutFactors_.emplace_back(withDropout ? batch : 0, network.widths[layer + 1]);
    }
  }

  BatchInput<T>& x() { return x_; }
  const PaddedMatrix<T>& inputs(int layer) const { return layer > 0 ? inputs_[layer] : x_.dense(); }
  const T* outputs(int row) const { return sums_.back().row(row); }

  // Where a layer's product goes.
  PaddedMatrix<T>& sums(int layer) { return isInPlace(layer) ? inputs_[layer + 1] : sums_[layer]; }

  void run(const Parameters<T>& weights, const Dropout<T>& dropout, RowRange rows) {
    x_.forward(weights[0], network_.widths[1], rows, sums(0));
    runOn(weights, dropout, rows);
  }

  // The rest of that, once sums(0) holds X·W.
  __attribute__((noinline)) void runOn(const Parameters<T>& weights, const Dropout<T>& dropout,
                                       RowRange rows) {
    for (int layer = 0; layer < network_.layerCount(); ++layer) {
      const int depth = network_.widths[layer];
      if (layer > 0) {
        multiply<T>({inputs_[layer].row(rows.first), inputs_[layer].pitch(), 1, weights[layer].row(0),
                     weights[layer].pitch(), rows.count(), network_.widths[layer + 1], depth, 0, false,
                     weights.nonzero(layer)},
                    sums(layer).row(rows.first), sums(layer).pitch());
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
        if (isInPlace(layer)) {
          const T* __restrict__ values = inputs_[layer + 1].row(row);
          for (int i = 0; i < width; ++i)
            deltas[i] = activateBackward(Activation::kRelu, values[i], deltas[i]);
        } else {
          const T* __restrict__ slopes = slopes_[layer].row(row);
          for (int i = 0; i < width; ++i) deltas[i] *= slopes[i];
        }
      }
    });
  }

 private:
  // ReLU's value serves the backward pass as well as its input, so it may take that one's place.
  bool isInPlace(int layer) const {
    return network_.activation == Activation::kRelu && layer + 1 < network_.layerCount();
  }

  MLP_INLINE void finishRow(int layer, int row, const T* __restrict__ bias, const Dropout<T>& dropout) {
    const int width = network_.widths[layer + 1];
    T* own = sums(layer).row(row);
    if (isInPlace(layer)) {
      for (int i = 0; i < width; ++i) own[i] = relu(own[i] + bias[i]);
    } else {
      for (int i = 0; i < width; ++i) own[i] += bias[i];
      if (layer + 1 == network_.layerCount()) return;
      activateRow(network_.activation, own, width, inputs_[layer + 1].row(row), slopes_[layer].row(row));
    }
    T* out = inputs_[layer + 1].row(row);
    out[width] = 1;  // a vector has run over it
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
