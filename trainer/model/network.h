// The shape of a multilayer perceptron, and where each tensor lies in its one parameter buffer.
#pragma once

#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "base/random.h"
#include "choices.h"

namespace mlp {

// A layer's weights (inputs x outputs, row-major) are followed by its bias, if the network has one.
struct Layer {
  int inputs;
  int outputs;
  size_t weightsAt;
  size_t biasAt;
  size_t end;
};

struct Network {
  std::vector<int> widths;  // the features, each hidden layer, the outputs
  Activation activation = Activation::kRelu;
  bool bias = true;

  int inputs() const { return widths.front(); }
  int outputs() const { return widths.back(); }
  int layerCount() const { return int(widths.size()) - 1; }
  size_t parameterCount() const { return layer(layerCount() - 1).end; }

  // The values that a row has in all the layers, with its features.
  int64_t unitCount() const { return std::accumulate(widths.begin(), widths.end(), int64_t(0)); }

  Layer layer(int index) const {
    const size_t weightsAt = index == 0 ? 0 : layer(index - 1).end;
    const size_t biasAt = weightsAt + size_t(widths[index]) * widths[index + 1];
    return {widths[index], widths[index + 1], weightsAt, biasAt, biasAt + (bias ? widths[index + 1] : 0)};
  }

  // Such as "784-256-10".
  std::string shape() const {
    std::string text;
    for (const int width : widths) text += (text.empty() ? "" : "-") + std::to_string(width);
    return text;
  }
};

// Everything that training changes, each in the layout of the parameter buffer. Float32 values are
// held widened, which loses nothing. An empty moment stands for zeros.
struct TrainingState {
  std::vector<double> weights;
  std::vector<double> firstMoment;   // SGD's velocity, or AdamW's mean gradient
  std::vector<double> secondMoment;  // AdamW's mean squared gradient
};

// Glorot-uniform weights and zero biases. They are float32 values at every precision.
inline std::vector<double> initialWeights(const Network& network, uint64_t seed) {
  std::vector<double> weights(network.parameterCount());
  for (int index = 0; index < network.layerCount(); ++index) {
    const Layer layer = network.layer(index);
    const double bound = std::sqrt(6.0 / (layer.inputs + layer.outputs));
    for (size_t i = 0; i < layer.biasAt - layer.weightsAt; ++i) {
      weights[layer.weightsAt + i] = float(uniform(seed + 7 + index, i) * bound);
    }
  }
  return weights;
}

}  // namespace mlp
