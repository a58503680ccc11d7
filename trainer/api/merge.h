// Changes to trained weights that leave a plain network: gains and shrinkage folded in, and many networks as
// one.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "../files/model_file.h"

namespace mlp {

// The weights that give, on the unchanged features, outputs shrunk towards `baseRate` and then shifted.
inline std::vector<double> adjusted(std::vector<double> weights, const Network& network,
                                    const Adjustments& adjustments, const std::vector<double>& baseRate) {
  for (size_t at = 0; at < adjustments.gains.size() * network.widths[1]; ++at)
    weights[at] *= adjustments.gains[at / network.widths[1]];
  const Layer last = network.layer(network.layerCount() - 1);
  for (size_t at = last.weightsAt; at < last.end && adjustments.shrinkage > 0; ++at) {
    const double pull = at < last.biasAt ? 0 : exact::mul(adjustments.shrinkage, baseRate[at - last.biasAt]);
    weights[at] = exact::fma(1 - adjustments.shrinkage, weights[at], pull);
  }
  for (size_t i = 0; i < adjustments.shifts.size(); ++i) weights[last.biasAt + i] += adjustments.shifts[i];
  return weights;
}

// A target that never varies needs no network: its output becomes that value.
inline void fixConstantOutputs(std::vector<double>& weights, const Network& network,
                               const std::vector<std::optional<double>>& constants) {
  const Layer last = network.layer(network.layerCount() - 1);
  for (size_t at = last.weightsAt; at < last.end && !constants.empty(); ++at) {
    if (const std::optional<double>& value = constants[(at - last.weightsAt) % last.outputs])
      weights[at] = at < last.biasAt ? 0 : *value;
  }
}

inline Network widened(Network network, size_t times) {
  for (int layer = 1; layer < network.layerCount(); ++layer) network.widths[layer] *= int(times);
  if (times > 1 && network.parameterCount() > kMostParameters)
    throw badUsage(
        format("%zu members side by side make %zu parameters, and a model may have %zu; give a smaller ",
               times, network.parameterCount(), kMostParameters) +
        setting("hidden"));
  checkSize(network);
  return network;
}

// One network whose outputs are the mean of the members'. Their hidden units stand side by side, and no
// weight joins one member's to another's.
inline std::vector<double> merged(const Network& member, std::vector<std::vector<double>> members) {
  if (members.size() == 1) return std::move(members.front());
  const Network whole = widened(member, members.size());
  std::vector<double> weights(whole.parameterCount());
  for (int index = 0; index < member.layerCount(); ++index) {
    const Layer from = member.layer(index);
    const Layer to = whole.layer(index);
    const bool last = index + 1 == member.layerCount();
    const double divisor = last ? double(members.size()) : 1;
    for (size_t i = 0; i < members.size(); ++i) {
      const size_t firstInput = index == 0 ? 0 : i * from.inputs;
      const size_t firstOutput = last ? 0 : i * from.outputs;
      for (size_t input = 0; input < size_t(from.inputs) + size_t(member.bias); ++input) {
        const size_t row =
            input < size_t(from.inputs) ? to.weightsAt + (firstInput + input) * to.outputs : to.biasAt;
        for (int output = 0; output < from.outputs; ++output)
          weights[row + firstOutput + output] +=
              members[i][from.weightsAt + input * from.outputs + output] / divisor;
      }
    }
  }
  return weights;
}

}  // namespace mlp
