// The textbook kernels as a table of functions: all that the rest of the program knows of them.
#pragma once

#include <string>

#include "../kernels/interface.h"

namespace mlp {

// An entry is null where the kernels do not serve T.
template <class T>
struct Kernels {
  void (*gemm)(Layout, Matrix<const T> a, Matrix<const T> b, Matrix<T> out, Epilogue<T>);
  void (*addBias)(Matrix<T> values, const T* bias);
  void (*reluForward)(Matrix<T> values);
  void (*reluBackward)(Matrix<const T> activations, Matrix<T> gradients);
  void (*softmaxCrossEntropy)(Matrix<const T> logits, const int* labels, T* losses, Matrix<T> gradients);
  void (*columnSum)(Matrix<const T> values, T* sums);
  void (*momentumStep)(T* weights, T* velocity, const T* gradients, int count, T rate, T momentum);
  bool usesTensorCores = false;

  bool complete() const {
    return gemm && addBias && reluForward && reluBackward && softmaxCrossEntropy && columnSum && momentumStep;
  }
};

// The kernels of src/kernels/, for the GPU or for the emulator: pass it device.select().
template <class T>
Kernels<T> textbookKernels(bool onGpu);

// Where a kernel file came from, for messages; with no name, their folder.
std::string kernelPath(const char* file = "");

}  // namespace mlp
