// What the program asks of the textbook kernels. Each .cuh file beside this one defines these host
// functions, which may launch whatever they like to do the job. docs/kernels.md has the details.
//
//   gemm.cuh        gemm(Layout, Matrix<const T> a, Matrix<const T> b, Matrix<T> out, Epilogue<T>)
//   bias.cuh        addBias(Matrix<T> values, const T* bias)
//   relu.cuh        reluForward(Matrix<T> values)
//                   reluBackward(Matrix<const T> activations, Matrix<T> gradients)
//   softmax.cuh     softmaxCrossEntropy(Matrix<const T> logits, const int* labels, T* losses,
//                                       Matrix<T> gradients)
//   column_sum.cuh  columnSum(Matrix<const T> values, T* sums)
//   sgd.cuh         momentumStep(T* weights, T* velocity, const T* gradients, int count, T rate, T momentum)
//
// T is float. A template must compile for double too, so write plain functions for code that cannot.
// Pointers are to device memory, and need not be aligned beyond one element. An output may hold anything
// beforehand, NaN included.
#pragma once

#include <cstdint>

#include "base/rounding.h"
#include "base/matrix.h"

namespace mlp {

// Which operand of a product is transposed. Each is stored row-major as it is, never transposed in memory.
enum class Layout : uint8_t {
  kAB,   // out = a b     a is m x k, b is k x n   the forward pass
  kAtB,  // out = a^T b   a is k x m, b is k x n   the weight gradient
  kABt,  // out = a b^T   a is m x k, b is n x k   the input gradient
};

// What a product does to each sum before storing it: add the column's bias, then clamp at zero.
template <class T>
struct Epilogue {
  const T* bias = nullptr;
  bool relu = false;
};

}  // namespace mlp
