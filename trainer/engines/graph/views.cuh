// Reads and writes four neighbouring entries of a View: as one 16-byte access where that is allowed.
#pragma once

#include "../../device/ptx/mma.cuh"
#include "overlap.cuh"
#include "product.h"

namespace mlp::graph {

struct Rows {
  float* data;
  int pitch;
  int cols;
  int wholeCols;

  __device__ Rows(const View& view, int model)
      : data(view.data + model * view.modelStride),
        pitch(view.pitch),
        cols(view.cols),
        wholeCols(view.wholeCols) {}

  __device__ float* at(int row, int col) const {
    return data + col + uint64_t(unsigned(row)) * unsigned(pitch);
  }

  __device__ Rows shifted(ptrdiff_t bytes) const {
    Rows other = *this;
    other.data = reinterpret_cast<float*>(reinterpret_cast<char*>(data) + bytes);
    return other;
  }

  // Entries past the last column are zeros.
  __device__ __forceinline__ Quad load(int row, int col) const {
    if (col < wholeCols) return loadQuad(at(row, col));
    Quad quad;
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) quad[i] = col + i < cols ? at(row, col)[i] : 0.0F;
    return quad;
  }

  __device__ __forceinline__ void store(int row, int col, const Quad& quad) const {
    if (col + 4 <= lesser(cols, wholeCols)) return storePacked(at(row, col), quad);
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      if (col + i < cols) at(row, col)[i] = quad[i];
    }
  }
};

// Four neighbouring entries of Panels. It leaves the padding as it is.
__device__ __forceinline__ void storeHalves(const Panels& to, int row, int col, const Quad& quad) {
  const Packed<Half, 4> halves = toHalves(quad);
  if (col + 4 <= to.cols) return storePacked(to.at(row, col), halves);
  MLP_UNROLL
  for (int i = 0; i < 3; ++i) {
    if (col + i < to.cols) to.at(row, col)[i] = halves[i];
  }
}

// Replaces each entry by change(i, entry) in a loop that is not unrolled, because `change` is long and rare.
// The entries take turns in front: an index that is not constant would move them out of registers.
template <class Change>
__device__ __forceinline__ Quad oneByOne(Quad quad, Change change) {
  MLP_NO_UNROLL
  for (int i = 0; i < 4; ++i) quad = {{quad[1], quad[2], quad[3], change(i, quad[0])}};
  return quad;
}

// Four neighbouring hidden units of one row.
struct Units {
  Activation activation;
  const Dropout<float>& dropout;
  int layer, row, col;

  __device__ __forceinline__ Quad forward(Quad sums) const {
    if (activation == Activation::kRelu) {
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) sums[i] = relu(sums[i]);
    } else {
      sums = oneByOne(sums, [&](int, float sum) MLP_INLINE_LAMBDA { return activate(activation, sum); });
    }
    return drop(sums);
  }

  // For ReLU, `sums` are the outputs. Those of dropped units are zeros, so the mask need not be drawn again.
  __device__ __forceinline__ Quad backward(const Quad& sums, Quad deltas) const {
    if (activation != Activation::kRelu) {
      return oneByOne(drop(deltas), [&](int i, float delta) MLP_INLINE_LAMBDA {
        const float sum = i < 2 ? (i == 0 ? sums[0] : sums[1]) : (i == 2 ? sums[2] : sums[3]);
        return activateBackward(activation, sum, delta);
      });
    }
    MLP_UNROLL
    for (int i = 0; i < 4; ++i) {
      const float scaled = dropout.active() ? exact::mul(deltas[i], dropout.scale) : deltas[i];
      deltas[i] = activateBackward(Activation::kRelu, sums[i], scaled);
    }
    return deltas;
  }

  __device__ __forceinline__ Quad drop(Quad values) const {
    if (!dropout.active()) return values;
    MLP_UNROLL
    for (int i = 0; i < 4; ++i)
      values[i] = dropout.drops(layer, row, col, i) ? 0.0F : exact::mul(values[i], dropout.scale);
    return values;
  }
};

}  // namespace mlp::graph
