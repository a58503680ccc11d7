// The seven functions of mlp_train.cu's sections as a table: all that the course knows of a learner's
// kernels.
#pragma once

#include <cstdint>
#include <string>

#include "base/matrix.h"

namespace mlp::course {

// The file is compiled in namespaces of its own, so its types have twins on this side.
enum class Layout : uint8_t { kAB, kAtB, kABt };

struct Epilogue {
  const float* bias = nullptr;
  bool relu = false;
};

struct Kernels {
  void (*gemm)(Layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out, Epilogue);
  void (*addBias)(Matrix<float> values, const float* bias);
  void (*reluForward)(Matrix<float> values);
  void (*reluBackward)(Matrix<const float> activations, Matrix<float> gradients);
  void (*softmaxCrossEntropy)(Matrix<const float> logits, const int* labels, float* losses,
                              Matrix<float> gradients);
  void (*columnSum)(Matrix<const float> values, float* sums);
  void (*momentumStep)(float* weights, float* velocity, const float* gradients, int count, float rate,
                       float momentum);
  bool usesTensorCores = false;
};

// For the GPU or for the emulator: pass it device.select().
Kernels learnersKernels(bool onGpu);

// Where a section came from, for messages: "mlp_train.cu:100" or "mine/gemm.cuh". With no name, where the
// kernels did.
std::string placeOf(const std::string& section = "");

}  // namespace mlp::course
