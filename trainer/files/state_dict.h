// Between our one parameter buffer and the tensors of PyTorch's nn.Sequential.
//
// Layer i is "2i.weight" and "2i.bias", since an activation stands between two layers. PyTorch keeps a
// weight matrix as [outputs, inputs], the transpose of ours.
#pragma once

#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "safetensors.h"
#include "settings.h"

namespace mlp {

// What precedes "weight" and "bias" in each layer's two names.
using LayerNames = std::vector<std::string>;

inline LayerNames sequentialNames(const Network& network, const std::string& prefix = "") {
  LayerNames names;
  names.reserve(network.layerCount());
  for (int layer = 0; layer < network.layerCount(); ++layer)
    names.push_back(prefix + std::to_string(2 * layer) + ".");
  return names;
}

inline void transposeInto(double* to, const double* from, size_t rows, size_t cols) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t col = 0; col < cols; ++col) to[col * rows + row] = from[row * cols + col];
  }
}

inline void storeParameters(Safetensors& file, const Network& network, const LayerNames& names,
                            const std::vector<double>& values) {
  for (int index = 0; index < network.layerCount(); ++index) {
    const Layer layer = network.layer(index);
    StoredTensor& weight = file.tensors[names[index] + "weight"];
    weight = {{layer.outputs, layer.inputs}, std::vector<double>(layer.biasAt - layer.weightsAt)};
    transposeInto(weight.values.data(), &values[layer.weightsAt], layer.inputs, layer.outputs);
    if (!network.bias) continue;
    file.tensors[names[index] + "bias"] = {{layer.outputs},
                                           {values.data() + layer.biasAt, values.data() + layer.end}};
  }
}

inline std::vector<double> loadParameters(const Safetensors& file, const Network& network,
                                          const LayerNames& names) {
  const auto tensor = [&](const std::string& name,
                          const std::vector<int>& shape) -> const std::vector<double>& {
    const auto found = file.tensors.find(name);
    if (found == file.tensors.end()) throw badUsage("has no tensor " + abridged(name));
    if (found->second.shape != shape) {
      throw badUsage("tensor " + abridged(name) + " is " + abridged(Json(found->second.shape).dump()) +
                     ", but a " + network.shape() + " network needs " + Json(shape).dump());
    }
    for (const double value : found->second.values) {
      if (!std::isfinite(value)) throw badUsage("tensor " + abridged(name) + " holds a NaN or an infinity");
    }
    return found->second.values;
  };
  std::vector<double> values;
  for (int index = 0; index < network.layerCount(); ++index) {
    const Layer layer = network.layer(index);
    const std::vector<double>& weight = tensor(names[index] + "weight", {layer.outputs, layer.inputs});
    values.resize(layer.biasAt);
    transposeInto(&values[layer.weightsAt], weight.data(), layer.outputs, layer.inputs);
    if (!network.bias) continue;
    const std::vector<double>& bias = tensor(names[index] + "bias", {layer.outputs});
    values.insert(values.end(), bias.begin(), bias.end());
  }
  return values;
}

struct StateDict {
  Network network;
  std::vector<double> weights;
};

// Reads linear layers that another program saved. Their names differ in one number, which gives their
// order: 0 and 3, fc1 and fc2, or layers.2 and layers.10. The activation is not in the file.
inline StateDict readStateDict(const Safetensors& file) {
  std::map<std::pair<size_t, std::string>, std::string> ordered;  // by length first, so 2 precedes 10
  std::string firstStem;
  for (const auto& [name, tensor] : file.tensors) {
    const std::string layer = name.substr(0, name.rfind('.') + 1);
    if (name == layer + "bias" && file.tensors.count(layer + "weight") > 0) continue;
    if (file.tensors.count(layer + "kernel") > 0) {
      throw badUsage("tensor " + abridged(layer + "kernel") +
                     " is in the layout of Keras and Flax, the transpose of PyTorch's; transpose each "
                     "kernel, and name it weight");
    }
    const auto weight = file.tensors.find(layer + "weight");
    if (file.tensors.count(layer + "running_mean") > 0 ||
        (weight != file.tensors.end() && weight->second.shape.size() == 1))
      throw badUsage(
          "its layer " + abridged(layer.substr(0, layer.size() - 1)) +
          " is a normalisation layer, such as BatchNorm or LayerNorm; only linear layers can be read");
    if (name != layer + "weight" || tensor.shape.size() != 2) {
      throw badUsage("tensor " + abridged(name) + " is not the weight or the bias of a linear layer");
    }
    std::string stem = layer;
    stem.erase(std::remove_if(stem.begin(), stem.end(), [](char c) { return c >= '0' && c <= '9'; }),
               stem.end());
    if (ordered.empty()) firstStem = stem;
    if (stem != firstStem)
      throw badUsage("the order of its layers is unclear; number them, as nn.Sequential does");
    ordered[{layer.size(), layer}] = layer;
  }
  if (ordered.empty()) throw badUsage("holds no tensors");
  LayerNames names;
  Network network;
  for (const auto& layer : ordered) {
    const std::vector<int>& shape = file.tensors.at(layer.second + "weight").shape;
    if (names.empty()) network.widths.push_back(shape[1]);
    network.widths.push_back(shape[0]);
    names.push_back(layer.second);
  }
  network.bias = file.tensors.size() > names.size();
  checkSize(network);
  return {network, loadParameters(file, network, names)};
}

}  // namespace mlp
