// What becomes of four finished sums. Loading is apart from storing, so that many loads can be in flight.
#pragma once

#include "views.cuh"

namespace mlp::graph {

// A tile whose sums lie in shared memory, and a thread's place among those that finish it. They take the
// quads in turn, row by row.
template <class Tiles>
struct TileShare {
  int top, left, rows;
  int thread, threads;
  const float* sums;

  // The same for runs of kWidth entries.
  template <int kWidth = 4>
  __device__ int row(unsigned turn) const {
    return (thread + turn * threads) / (Tiles::kCols / kWidth);
  }
  template <int kWidth = 4>
  __device__ int col(unsigned turn) const {
    return (thread + turn * threads) % (Tiles::kCols / kWidth) * kWidth;
  }
};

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

  template <class Tiles>
  __device__ __forceinline__ Loaded loadFirst(const TileShare<Tiles>& share) const {
    const int row = share.row(0), col = share.left + share.col(0);
    return row < share.rows && col < out.cols ? load(share.top + row, col) : Loaded{};
  }

  // finishTile for a block of any size, which must call it together. `next` is from loadFirst.
  template <class Tiles>
  __device__ __forceinline__ void finishShare(const TileShare<Tiles>& share, Loaded next) const {
    const bool many = 4 * share.threads < Tiles::kRows * Tiles::kCols;
    if constexpr (kRole == Role::kGradient) {
      if (many && updates() && !adam()) {
        if (out.wholeCols > 0) return updateShareBySgd<4, 4>(share);
        __syncthreads();  // single entries fall to other threads than their quads
        return updateShareBySgd<1, 8>(share);
      }
    }
    const int col = share.left + share.col(0), step = share.row(1) - share.row(0);
    if (col >= out.cols) return;
    if constexpr (kRole != Role::kGradient) {
      if (isPlainRelu() && col + 4 <= out.cols) return applyReluToShare(share, next.value);
    }
    MLP_NO_UNROLL
    for (int row = share.row(0); row < share.rows; row += step) {
      const Loaded loaded = next;
      if (kRole != Role::kForward && row + step < share.rows) next = load(share.top + row + step, col);
      store(share.top + row, col, loadQuad(share.sums + Tiles::sumAt(row, col - share.left)), loaded);
    }
  }

 private:
  __device__ bool isPlainRelu() const {
    return !product.raw && all.activation == Activation::kRelu && !step.dropout.active();
  }

  // kAtOnce runs of kWidth weights at a time, so that their loads go out together.
  template <int kWidth, int kAtOnce, class Tiles>
  __device__ __forceinline__ void updateShareBySgd(const TileShare<Tiles>& share) const {
    static_assert(kWidth * kAtOnce * 32 % Tiles::kCols == 0,
                  "each batch of runs is the one before, lower down");
    const int rowStep = share.threads * kAtOnce * kWidth / Tiles::kCols;
    MLP_NO_UNROLL
    for (int top = 0; top < share.rows; top += rowStep) {
      Packed<float, kWidth> weights[kAtOnce], velocity[kAtOnce];
      const auto row = [&](int i) MLP_INLINE_LAMBDA { return top + share.template row<kWidth>(i); };
      const auto col = [&](int i)
                           MLP_INLINE_LAMBDA { return share.template col<kWidth>(kWidth == 4 ? 0 : i); };
      const auto inside = [&](int i) MLP_INLINE_LAMBDA {
        return row(i) < share.rows && share.left + col(i) < out.cols;
      };
      const auto in = [&](const Rows& rows, int i)
                          MLP_INLINE_LAMBDA { return rows.at(share.top + row(i), share.left + col(i)); };
      MLP_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        weights[i] = inside(i) ? loadPacked<kWidth>(in(out, i)) : Packed<float, kWidth>{};
        velocity[i] = inside(i) ? loadPacked<kWidth>(in(first(), i)) : Packed<float, kWidth>{};
      }
      MLP_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (!inside(i)) continue;
        const auto gradient = loadPacked<kWidth>(share.sums + Tiles::sumAt(row(i), col(i)));
        MLP_UNROLL
        for (int j = 0; j < kWidth; ++j) sgdUpdate(step.rates, gradient[j], weights[i][j], velocity[i][j]);
        storePacked(in(out, i), weights[i]);
        storePacked(in(first(), i), velocity[i]);
      }
    }
  }

  // `loaded` is the bias going forward. Going back it is the first quad's outputs, and later ones come in
  // fours.
  template <class Tiles>
  __device__ __forceinline__ void applyReluToShare(const TileShare<Tiles>& share, const Quad& loaded) const {
    constexpr bool kForward = kRole == Role::kForward;
    const int col = share.col(0), step = share.row(1) - share.row(0);
    const auto apply = [&](int row, const Quad& other) MLP_INLINE_LAMBDA {
      if (row >= share.rows) return;
      Quad values = loadQuad(share.sums + Tiles::sumAt(row, col));
      MLP_UNROLL
      for (int j = 0; j < 4; ++j)
        values[j] =
            kForward ? relu(values[j] + other[j]) : activateBackward(Activation::kRelu, other[j], values[j]);
      storePacked(out.at(share.top + row, share.left + col), values);
    };
    apply(share.row(0), loaded);
    MLP_NO_UNROLL
    for (int row = share.row(1); row < share.rows; row += 4 * step) {
      Quad others[4];
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) {
        const float* outputs = Rows(product.sums, model).at(share.top + row + i * step, share.left + col);
        others[i] = !kForward && row + i * step < share.rows ? loadQuad(outputs) : loaded;
      }
      MLP_UNROLL
      for (int i = 0; i < 4; ++i) apply(row + i * step, others[i]);
    }
  }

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
      if (!isPlainRelu()) return false;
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
