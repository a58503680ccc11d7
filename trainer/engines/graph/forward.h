// The graph engine's forward products alone, for a trained network.
#pragma once

#include <vector>

#include "choice.h"
#include "launchers.h"

namespace mlp::graph {

class Forward {
 public:
  Forward(Device& device, const Network& network, const std::vector<double>& weights, int mostRows,
          const GpuInfo& gpu)
      : device_(device),
        network_(network),
        chain_{gpu},
        weights_(device, converted<float>(weights)),
        step_(device, 1) {
    for (int layer = 0; layer < network.layerCount(); ++layer)
      values_.emplace_back(device, size_t(mostRows) * pitchOf(layer));
  }

  // Launches the products. The outputs' rows end in padding, and last until the next call.
  Matrix<const float> run(Matrix<const float> features) {
    device_.select();
    View inputs(const_cast<float*>(features.data), 0, features.cols, network_.inputs());
    for (int index = 0; index < network_.layerCount(); ++index) {
      const Layer layer = network_.layer(index);
      const View weights(weights_.data() + layer.weightsAt, 0, layer.outputs, layer.outputs);
      const View outputs(values_[index].data(), 0, pitchOf(index), layer.outputs);
      LargeProducts<Role::kForward> products{};
      products.step = {{step_.data(), nullptr, nullptr, 1, features.rows}, 0, 0, 1};
      products.activation = network_.activation;
      products.plain = network_.activation == Activation::kRelu;
      products.count = 1;
      products.list[0] = {inputs, weights,       outputs,
                          {},     features.rows, layer.inputs,
                          index,  network_.bias, index + 1 == network_.layerCount()};
      launchTiles(products, quickestTiles(products, chain_.gpu).choice, chain_);
      inputs = outputs;
    }
    return {inputs.data, features.rows, inputs.pitch};
  }

 private:
  int pitchOf(int layer) const { return roundUp(network_.widths[layer + 1], 4); }

  Device& device_;
  Network network_;
  Chain chain_;
  Buffer<float> weights_;
  Buffer<Step<float>> step_;           // all zeros, so it has no dropout
  std::vector<Buffer<float>> values_;  // each layer's outputs
};

}  // namespace mlp::graph
