// The kernels of kernels.cuh as a table of functions, so that one engine serves the GPU and the emulator.
#pragma once

#include <cstdint>

#include "base/matrix.h"

namespace mlp::textbook {

// Which operand of a product is read as its transpose.
enum class Layout : uint8_t { kAB, kAtB, kABt };

// What a product does to each sum before storing it: add the column's bias, then clamp at zero.
template <class T>
struct Epilogue {
  const T* bias = nullptr;
  bool relu = false;
};

template <class T>
struct Kernels {
  void (*gemm)(Layout, Matrix<const T> a, Matrix<const T> b, Matrix<T> out, Epilogue<T>, int wholeDepth);
  void (*addBias)(Matrix<T> values, const T* bias);
  void (*reluForward)(Matrix<T> values);
  void (*reluBackward)(Matrix<const T> activations, Matrix<T> gradients);
  void (*softmaxCrossEntropy)(Matrix<const T> logits, const int* labels, T* losses, Matrix<T> gradients);
  void (*columnSum)(Matrix<const T> values, T* sums, int wholeDepth);
  void (*momentumStep)(T* weights, T* velocity, const T* gradients, int count, T rate, T momentum);
};

// Pass it device.select().
template <class T>
Kernels<T> kernelsFor(bool onGpu);

}  // namespace mlp::textbook
