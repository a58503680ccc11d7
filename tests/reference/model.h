// The forward pass, the loss and the backward pass in float64, straight from their definitions.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "trainer/model/dataset.h"
#include "trainer/model/network.h"
#include "array2d.h"

namespace mlp::reference {

struct Batch {
  Array2d inputs;
  std::vector<int> labels;
  std::vector<double> targets;
  std::vector<double> quantiles;  // of each output
};

inline Batch batchOf(const Dataset& data, int first, int count) {
  std::vector<int> rows(count);
  std::iota(rows.begin(), rows.end(), first);
  const Dataset part = data.select(rows);
  Batch batch{{count, data.features}, part.labels, part.targets, part.quantiles};
  for (int row = 0; row < count; ++row) part.readRow(row, &batch.inputs(row, 0));
  return batch;
}

inline double logistic(double z) { return 1 / (1 + std::exp(-z)); }

inline double activation(Activation kind, double z) {
  static_assert(areAll(Activation::kRelu, Activation::kTanh, Activation::kSigmoid, Activation::kGelu,
                       Activation::kIdentity));
  if (kind == Activation::kIdentity) return z;
  if (kind == Activation::kRelu) return z < 0 ? 0 : z;
  if (kind == Activation::kTanh) return std::tanh(z);
  if (kind == Activation::kSigmoid) return logistic(z);
  return z * std::erfc(-z * M_SQRT1_2) / 2;
}

inline double activationSlope(Activation kind, double z) {
  static_assert(areAll(Activation::kRelu, Activation::kTanh, Activation::kSigmoid, Activation::kGelu,
                       Activation::kIdentity));
  if (kind == Activation::kIdentity) return 1;
  if (kind == Activation::kRelu) return z > 0 ? 1 : 0;
  if (kind == Activation::kTanh) return 1 / (std::cosh(z) * std::cosh(z));
  if (kind == Activation::kSigmoid) return logistic(z) * logistic(-z);
  return std::fma(z, std::exp(-z * z / 2) / std::sqrt(2 * M_PI), std::erfc(-z * M_SQRT1_2) / 2);
}

struct Losses {
  std::vector<double> ofRows;
  Array2d slopes;  // d(mean) / d(outputs)

  double mean() const { return std::accumulate(ofRows.begin(), ofRows.end(), 0.0) / double(ofRows.size()); }
};

inline std::vector<double> logSoftmax(const Array2d& logits, int row) {
  const double* first = &logits.values[size_t(row) * logits.cols];
  std::vector<double> logs(first, first + logits.cols);
  const double top = *std::max_element(logs.begin(), logs.end());
  double sum = 0;
  for (const double logit : logs) sum += std::exp(logit - top);
  for (double& value : logs) value = value - top - std::log(sum);
  return logs;
}

// Cross-entropy, or the Brier score: the squared distance from the probabilities to the label's.
inline Losses classLosses(const Array2d& logits, const std::vector<int>& labels,
                          Loss loss = Loss::kCrossEntropy, double smoothing = 0) {
  Losses losses{std::vector<double>(logits.rows), {logits.rows, logits.cols}};
  for (int row = 0; row < logits.rows; ++row) {
    const std::vector<double> logs = logSoftmax(logits, row);
    double& total = losses.ofRows[row];
    double meanError = 0;  // weighted by the probabilities
    for (int c = 0; c < logits.cols; ++c) {
      const double wanted = (c == labels[row] ? 1 - smoothing : 0) + smoothing / logits.cols;
      const double error = std::exp(logs[c]) - wanted;
      total = loss == Loss::kBrier ? std::fma(error, error, total) : std::fma(-wanted, logs[c], total);
      meanError = std::fma(std::exp(logs[c]), error, meanError);
      losses.slopes(row, c) = error;
    }
    for (int c = 0; c < logits.cols; ++c) {
      double& slope = losses.slopes(row, c);
      slope = (loss == Loss::kBrier ? 2 * std::exp(logs[c]) * (slope - meanError) : slope) / logits.rows;
    }
  }
  return losses;
}

inline Losses squaredErrors(const Array2d& outputs, const std::vector<double>& targets) {
  Losses losses{std::vector<double>(outputs.rows), {outputs.rows, outputs.cols}};
  for (size_t i = 0; i < outputs.values.size(); ++i) {
    const double error = outputs.values[i] - targets[i];
    losses.ofRows[i / outputs.cols] += error * error / outputs.cols;
    losses.slopes.values[i] = 2 * error / double(outputs.values.size());
  }
  return losses;
}

// MAE, Huber's loss, half the Poisson deviance, or the pinball loss: each a mean over the outputs.
inline Losses otherErrors(Loss loss, const Array2d& outputs, const Batch& batch) {
  Losses losses{std::vector<double>(outputs.rows), {outputs.rows, outputs.cols}};
  for (size_t i = 0; i < outputs.values.size(); ++i) {
    const double z = outputs.values[i], y = batch.targets[i];
    double slope = std::copysign(1, z - y);
    if (loss == Loss::kHuber) slope = std::clamp(z - y, -1.0, 1.0);
    if (loss == Loss::kQuantile) slope = double(z > y) - batch.quantiles[i % outputs.cols];
    double value = slope * (z - y) - (loss == Loss::kHuber ? slope * slope / 2 : 0);
    if (loss == Loss::kPoisson) {
      slope = std::exp(z) - y;
      value = slope + (y > 0 ? y * std::log(y / std::exp(z)) : 0);
    }
    losses.ofRows[i / outputs.cols] += value / outputs.cols;
    losses.slopes.values[i] = slope / double(outputs.values.size());
  }
  return losses;
}

// Each output is the logit of a label of its own, and each target is 0 or 1.
inline Losses binaryCrossEntropies(const Array2d& logits, const std::vector<double>& targets) {
  Losses losses{std::vector<double>(logits.rows), {logits.rows, logits.cols}};
  for (size_t i = 0; i < logits.values.size(); ++i) {
    const double yes = logistic(logits.values[i]), no = logistic(-logits.values[i]);
    losses.ofRows[i / logits.cols] -= std::log(targets[i] != 0 ? yes : no) / logits.cols;
    losses.slopes.values[i] = (yes - targets[i]) / double(logits.values.size());
  }
  return losses;
}

// What a forward pass leaves for the backward pass.
struct Forward {
  std::vector<Array2d> sums;    // of each layer, before any activation
  std::vector<Array2d> hidden;  // of each hidden layer, after it

  const Array2d& outputs() const { return sums.back(); }
};

// A network and its loss. Weights and gradients are in the layout of the parameter buffer.
struct Model {
  Network network;
  ThreadPool& threads;
  Loss loss = Loss::kCrossEntropy;
  double labelSmoothing = 0;

  Forward forward(const std::vector<double>& weights, const Batch& batch) const {
    Forward pass;
    for (int index = 0; index < network.layerCount(); ++index) {
      const Layer layer = network.layer(index);
      Array2d sums = product(inputOf(index, batch, pass), weightsOf(layer, weights), threads);
      for (int row = 0; row < sums.rows && network.bias; ++row) {
        for (int col = 0; col < sums.cols; ++col) sums(row, col) += weights[layer.biasAt + col];
      }
      if (index + 1 < network.layerCount()) {
        pass.hidden.push_back(sums);
        for (double& value : pass.hidden.back().values) value = activation(network.activation, value);
      }
      pass.sums.push_back(std::move(sums));
    }
    return pass;
  }

  Losses losses(const Forward& pass, const Batch& batch) const {
    static_assert(areAll(Loss::kMse, Loss::kBce, Loss::kBrier, Loss::kCrossEntropy, Loss::kMae, Loss::kHuber,
                         Loss::kPoisson, Loss::kQuantile));
    if (loss > Loss::kBce) return otherErrors(loss, pass.outputs(), batch);
    if (loss == Loss::kMse) return squaredErrors(pass.outputs(), batch.targets);
    if (loss == Loss::kBce) return binaryCrossEntropies(pass.outputs(), batch.targets);
    return classLosses(pass.outputs(), batch.labels, loss, labelSmoothing);
  }

  // Fills `gradients` with those of the batch's mean loss, and returns that loss.
  double backward(const std::vector<double>& weights, const Batch& batch, const Forward& pass,
                  std::vector<double>& gradients) const {
    gradients.resize(weights.size());
    const Losses scored = losses(pass, batch);
    Array2d slopes = scored.slopes;
    for (int index = network.layerCount() - 1; index >= 0; --index) {
      const Layer layer = network.layer(index);
      multiply(inputOf(index, batch, pass).transposed(), slopes.view(), &gradients[layer.weightsAt], threads);
      if (network.bias) std::copy_n(columnSums(slopes).data(), layer.outputs, &gradients[layer.biasAt]);
      if (index == 0) break;
      slopes = product(slopes.view(), weightsOf(layer, weights).transposed(), threads);
      for (size_t i = 0; i < slopes.values.size(); ++i) {
        slopes.values[i] *= activationSlope(network.activation, pass.sums[index - 1].values[i]);
      }
    }
    return scored.mean();
  }

 private:
  static View inputOf(int layer, const Batch& batch, const Forward& pass) {
    return layer == 0 ? batch.inputs.view() : pass.hidden[layer - 1].view();
  }

  static View weightsOf(const Layer& layer, const std::vector<double>& weights) {
    return {&weights[layer.weightsAt], layer.inputs, layer.outputs};
  }
};

}  // namespace mlp::reference
