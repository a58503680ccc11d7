// One training step as calls to the textbook kernels, on memory that the caller owns.
//
// For one hidden layer the fused step is 10 launches. The unfused step is 16: it adds each bias and
// applies ReLU in passes of their own, and updates each of the four tensors apart.
#pragma once

#include <utility>
#include <vector>

#include "../../model/network.h"
#include "kernels.h"

namespace mlp::textbook {

template <class T>
struct PassMemory {
  T* weights = nullptr;  // these three are laid out as Network says
  T* velocity = nullptr;
  T* gradients = nullptr;
  int batch = 0;            // the rows of a whole one
  std::vector<T*> outputs;  // for each layer, rows x its width: the activations, and last the logits
  std::vector<T*> deltas;   // the loss's gradient at each of those
};

template <class T>
class TextbookPass {
 public:
  TextbookPass(const Kernels<T>& kernels, Network network, bool fused, PassMemory<T> memory)
      : kernels_(kernels), network_(std::move(network)), fused_(fused), memory_(std::move(memory)) {}
  TextbookPass(const TextbookPass&) = delete;
  TextbookPass& operator=(const TextbookPass&) = delete;
  virtual ~TextbookPass() = default;

  void step(Matrix<const T> inputs, const int* labels, T* losses, T rate, T momentum) {
    forward(inputs);
    loss(inputs.rows, labels, losses);
    backward(inputs);
    update(rate, momentum);
  }

  void forward(Matrix<const T> inputs) {
    for (int layer = 0; layer < last(); ++layer) {
      hiddenForward(layer, inputs);
      inputs = outputs(layer, inputs.rows);
    }
    linear(last(), inputs, outputs(last(), inputs.rows), false);
  }

  // Writes each row's loss, and the last layer's deltas.
  virtual void loss(int rows, const int* labels, T* losses) {
    kernels_.softmaxCrossEntropy(outputs(last(), rows), labels, losses, deltas(last(), rows));
  }

  // Every gradient is taken at the weights that the forward pass used, so none is updated until the end.
  void backward(Matrix<const T> inputs) {
    const int rows = inputs.rows;
    for (int layer = last(); layer >= 0; --layer) {
      const Matrix<const T> below = layer == 0 ? inputs : Matrix<const T>(outputs(layer - 1, rows));
      kernels_.gemm(Layout::kAtB, below, deltas(layer, rows), tensor(memory_.gradients, layer), {},
                    memory_.batch);
      if (network_.bias)
        kernels_.columnSum(deltas(layer, rows), bias(memory_.gradients, layer), memory_.batch);
      if (layer == 0) break;
      kernels_.gemm(Layout::kABt, deltas(layer, rows), tensor(memory_.weights, layer),
                    deltas(layer - 1, rows), {}, network_.widths[layer + 1]);
      hiddenBackward(layer - 1, rows);
    }
  }

  virtual void update(T rate, T momentum) {
    if (fused_) return updateRange(0, network_.parameterCount(), rate, momentum);
    for (int index = 0; index <= last(); ++index) {
      const Layer layer = network_.layer(index);
      updateRange(layer.weightsAt, layer.biasAt, rate, momentum);
      if (network_.bias) updateRange(layer.biasAt, layer.end, rate, momentum);
    }
  }

 protected:
  virtual void hiddenForward(int layer, Matrix<const T> inputs) {
    linear(layer, inputs, outputs(layer, inputs.rows), true);
  }
  virtual void hiddenBackward(int layer, int rows) {
    kernels_.reluBackward(outputs(layer, rows), deltas(layer, rows));
  }

  // out = inputs weights + bias, clamped at zero if `relu`.
  void linear(int layer, Matrix<const T> inputs, Matrix<T> out, bool relu) {
    const Matrix<const T> weights = tensor(memory_.weights, layer);
    const T* biases = network_.bias ? bias(memory_.weights, layer) : nullptr;
    if (fused_) return kernels_.gemm(Layout::kAB, inputs, weights, out, {biases, relu}, inputs.cols);
    kernels_.gemm(Layout::kAB, inputs, weights, out, {}, inputs.cols);
    if (biases != nullptr) kernels_.addBias(out, biases);
    if (relu) kernels_.reluForward(out);
  }

  int last() const { return network_.layerCount() - 1; }
  const Network& network() const { return network_; }
  const PassMemory<T>& memory() const { return memory_; }
  Matrix<T> outputs(int layer, int rows) const {
    return {memory_.outputs[layer], rows, network_.widths[layer + 1]};
  }
  Matrix<T> deltas(int layer, int rows) const {
    return {memory_.deltas[layer], rows, network_.widths[layer + 1]};
  }

 private:
  Matrix<T> tensor(T* buffer, int index) const {
    const Layer layer = network_.layer(index);
    return {buffer + layer.weightsAt, layer.inputs, layer.outputs};
  }

  T* bias(T* buffer, int index) const { return buffer + network_.layer(index).biasAt; }

  void updateRange(size_t first, size_t end, T rate, T momentum) {
    kernels_.momentumStep(memory_.weights + first, memory_.velocity + first, memory_.gradients + first,
                          int(end - first), rate, momentum);
  }

  Kernels<T> kernels_;
  Network network_;
  bool fused_;
  PassMemory<T> memory_;
};

}  // namespace mlp::textbook
