// What becomes of four finished sums. Loading is apart from storing, so that many loads can be in flight.
#pragma once

#include "views.cuh"

namespace mlp::graph {

// With kHalves a result goes to `out`, to `halfOut`, or to both: to whichever has data.
template <Role kRole, bool kHalves = false>
struct Epilogue {
  const Products<kRole>& all;
  const Product& product;
  const Step<float>& step;
  Rows out;
  int model;
  Panels halfOut = {}, mask = {};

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
    if (kRole == Role::kDelta && kHalves && product.sums.data == nullptr)
      return {loadQuad(mask.at(row, col)), {}, {}};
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
    if (!kHalves || out.data != nullptr) out.store(row, col, sums);
    if (kHalves && row < halfOut.rows) storeHalves(halfOut, row, col, sums);
  }

  // Starts a tile's weights and first moments on their way to L2.
  template <class Tiles>
  __device__ __forceinline__ void prefetchState(int top, int left) const {
    const int row = top + threadIdx.x;
    if (!updates() || row >= lesser(top + Tiles::kRows, product.rows)) return;
    MLP_UNROLL
    for (int col = left; col < left + Tiles::kCols; col += 32) {
      prefetchToL2(out.at(row, lesser(col, out.cols - 1)));
      prefetchToL2(first().at(row, lesser(col, out.cols - 1)));
    }
  }

  // A block's tile, from its sums in shared memory. A warp finishes whole rows.
  template <class Tiles>
  __device__ __forceinline__ void finishTile(int top, int left, const float* sums) const {
    constexpr int kAcross = Tiles::kCols / 4, kRowStep = Tiles::kThreads / kAcross;
    constexpr int kSumsStep = Tiles::sumAt(kRowStep, 0);
    const int col = left + threadIdx.x % kAcross * 4;
    int row = top + threadIdx.x / kAcross;
    sums += Tiles::sumAt(row - top, col - left);
    if (col >= out.cols) return;
    if (top + Tiles::kRows <= product.rows && col + 4 <= out.cols &&
        finishQuickly<Tiles::kRows / kRowStep>(Column<kRowStep, kSumsStep>{row, col, sums}))
      return;
    const int end = lesser(top + Tiles::kRows, product.rows);
    Loaded next = load(lesser(row, end - 1), col);  // going forward it is the bias, which every row shares
    MLP_NO_UNROLL
    for (; row < end; row += kRowStep, sums += kSumsStep) {
      const Loaded loaded = next;
      if (kRole != Role::kForward && row + kRowStep < end) next = load(row + kRowStep, col);
      store(row, col, loadQuad(sums), loaded);
    }
  }

 private:
  // A thread's quads of a tile: one below the other, kRowStep rows apart.
  template <int kRowStep, int kSumsStep>
  struct Column {
    static_assert(!kHalves || kRowStep % 8 == 0, "the quads must share their swizzle");
    int top, col;
    const float* firstSums;

    __device__ int row(int i) const { return top + i * kRowStep; }
    __device__ Quad sums(int i) const { return loadQuad(firstSums + i * kSumsStep); }
    __device__ float* in(const Rows& rows, int i) const {
      return rows.at(top, col) + ptrdiff_t(i * kRowStep) * rows.pitch;
    }
    __device__ Half* in(const Panels& panels, int i) const {
      return panels.at(top, col) + i * kRowStep * Panels::kCols;
    }
  };

  // `load` and `store` for kCount whole quads, in the commonest cases and with no test in between, so that
  // their loads go out together. Returns false, with nothing done, in any other case.
  template <int kCount, class Quads>
  __device__ __forceinline__ bool finishQuickly(const Quads& quads) const {
    if constexpr (kRole == Role::kGradient) {
      if (!updates() || adam() || out.wholeCols == 0) return false;
      updateBySgd<kCount>(quads);
    } else {
      if (product.raw || all.activation != Activation::kRelu || step.dropout.active()) return false;
      applyRelu<kCount>(quads);
    }
    return true;
  }

  template <int kCount, class Quads>
  __device__ __forceinline__ void updateBySgd(const Quads& quads) const {
    constexpr int kAtOnce = kHalves ? kCount / 2 : kCount;  // tensor-core tiles have half the registers
    MLP_NO_UNROLL
    for (int start = 0; start < kCount; start += kAtOnce) {
      Quad weights[kAtOnce];
      Quad velocity[kAtOnce];
      MLP_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        weights[i] = loadQuad(quads.in(out, start + i));
        velocity[i] = loadQuad(quads.in(first(), start + i));
      }
      MLP_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        const Quad gradient = quads.sums(start + i);
        MLP_UNROLL
        for (int j = 0; j < 4; ++j) sgdUpdate(step.rates, gradient[j], weights[i][j], velocity[i][j]);
        storePacked(quads.in(out, start + i), weights[i]);
        storePacked(quads.in(first(), start + i), velocity[i]);
        if (kHalves && quads.row(start + i) < halfOut.rows)
          storePacked(quads.in(halfOut, start + i), toHalves(weights[i]));
      }
    }
  }

  template <int kCount, class Quads>
  __device__ __forceinline__ void applyRelu(const Quads& quads) const {
    constexpr bool kForward = kRole == Role::kForward;
    const Quad bias = kForward ? load(quads.top, quads.col).value : Quad{};
    Quad outputs[kCount];  // the forward pass's, which the backward pass reads
    MLP_UNROLL
    for (int i = 0; i < kCount && !kForward; ++i) {
      outputs[i] = kHalves ? loadQuad(quads.in(mask, i)) : loadQuad(quads.in(Rows(product.sums, model), i));
    }
    MLP_UNROLL
    for (int i = 0; i < kCount; ++i) {
      Quad values = quads.sums(i);
      MLP_UNROLL
      for (int j = 0; j < 4; ++j) {
        values[j] = kForward ? relu(values[j] + bias[j])
                             : activateBackward(Activation::kRelu, outputs[i][j], values[j]);
      }
      if constexpr (kHalves) {
        storePacked(quads.in(halfOut, i), toHalves(values));
      } else {
        storePacked(quads.in(out, i), values);
      }
    }
  }
};

}  // namespace mlp::graph
