// What becomes of four finished sums. Loading is apart from storing, so that many loads can be in flight.
#pragma once

#include "views.cuh"

namespace mlp::graph {

template <Role kRole>
struct Epilogue {
  const Products<kRole>& all;
  const Product& product;
  const Step<float>& step;
  Rows out;
  int model;

  struct Loaded {
    Quad value, first, second;
  };

  __device__ bool updates() const { return kRole == Role::kGradient && !product.raw; }
  __device__ bool adam() const { return all.optimizer == Optimizer::kAdamW; }
  __device__ Rows first() const { return out.shifted(all.firstMomentAt); }
  __device__ Rows second() const { return out.shifted(all.secondMomentAt); }

  __device__ __forceinline__ Loaded load(int row, int col) const {
    if (updates())
      return {out.load(row, col), first().load(row, col), adam() ? second().load(row, col) : Quad{}};
    if (kRole == Role::kDelta) return {Rows(product.sums, model).load(row, col), {}, {}};
    if (kRole == Role::kForward && product.bias)
      return {Rows(product.b, model).load(product.depth, col), {}, {}};
    return {};
  }

  __device__ __forceinline__ void store(int row, int col, Quad sums, Loaded loaded) const {
    const Units units{all.activation, step.dropout, product.layer, row, col};
    if constexpr (kRole == Role::kForward) {
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) sums[i] += loaded.value[i];
      if (product.sums.data != nullptr) Rows(product.sums, model).store(row, col, sums);
      if (!product.raw) sums = units.forward(sums);
    } else if constexpr (kRole == Role::kDelta) {
      sums = units.backward(loaded.value, sums);
    } else if (updates()) {
      if (adam()) {
        MLP_UNROLL
        for (int i = 0; i < 4; ++i)
          adamUpdate(step.rates, sums[i], loaded.value[i], loaded.first[i], loaded.second[i]);
        second().store(row, col, loaded.second);
      } else {
        MLP_UNROLL
        for (int i = 0; i < 4; ++i) sgdUpdate(step.rates, sums[i], loaded.value[i], loaded.first[i]);
      }
      first().store(row, col, loaded.first);
      sums = loaded.value;
    }
    out.store(row, col, sums);
  }

  // A block's tile, from its sums in shared memory. A warp finishes whole rows.
  template <class Tiles>
  __device__ __forceinline__ void finishTile(int top, int left, const float* sums) const {
    constexpr int kAcross = Tiles::kCols / 4, kRowStep = Tiles::kThreads / kAcross;
    constexpr int kSumsStep = kRowStep * Tiles::kSumsPitch;
    const int col = left + threadIdx.x % kAcross * 4;
    int row = top + threadIdx.x / kAcross;
    sums += (row - top) * Tiles::kSumsPitch + (col - left);
    if (col >= out.cols) return;
    if (top + Tiles::kRows <= product.rows &&
        finishQuickly<Tiles::kRows / kRowStep>(row, kRowStep, col, sums, kSumsStep))
      return;
    const int end = lesser(top + Tiles::kRows, product.rows);
    Loaded next = load(lesser(row, end - 1), col);
    MLP_NO_UNROLL
    for (; row < end; row += kRowStep, sums += kSumsStep) {
      const Loaded loaded = next;
      if (row + kRowStep < end) next = load(row + kRowStep, col);
      store(row, col, loadQuad(sums), loaded);
    }
  }

 private:
  // `load` and `store` for kCount quads of one column, `rowStep` rows apart, in the commonest case and with
  // no test in between: all their loads go out together. Returns false, with nothing done, in any other case.
  template <int kCount>
  __device__ __forceinline__ bool finishQuickly(int row, int rowStep, int col, const float* sums,
                                                int sumsStep) const {
    if (col + 4 > lesser(out.cols, out.wholeCols)) return false;
    float* to = out.at(row, col);
    const ptrdiff_t toStep = ptrdiff_t(rowStep) * out.pitch;
    if (updates() && !adam()) {
      float* velocityAt = first().at(row, col);
      Quad weights[kCount];
      Quad velocity[kCount];
      MLP_UNROLL
      for (int i = 0; i < kCount; ++i) {
        weights[i] = loadQuad(to + i * toStep);
        velocity[i] = loadQuad(velocityAt + i * toStep);
      }
      MLP_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const Quad gradient = loadQuad(sums + i * sumsStep);
        MLP_UNROLL
        for (int j = 0; j < 4; ++j) sgdUpdate(step.rates, gradient[j], weights[i][j], velocity[i][j]);
        storePacked(to + i * toStep, weights[i]);
        storePacked(velocityAt + i * toStep, velocity[i]);
      }
      return true;
    }
    if (kRole != Role::kForward || product.raw || all.activation != Activation::kRelu ||
        step.dropout.active())
      return false;
    const Quad bias = load(row, col).value;
    MLP_UNROLL
    for (int i = 0; i < kCount; ++i) {
      Quad values = loadQuad(sums + i * sumsStep);
      MLP_UNROLL
      for (int j = 0; j < 4; ++j) values[j] = relu(values[j] + bias[j]);
      storePacked(to + i * toStep, values);
    }
    return true;
  }
};

}  // namespace mlp::graph
