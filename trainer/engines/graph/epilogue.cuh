// What becomes of four finished sums. Loading is apart from storing, so that many loads can be in flight.
#pragma once

#include "views.cuh"

namespace mlp::graph {

// A thread's part of a tile whose sums lie in shared memory. The threads take its quads in turn, row by row,
// so those of one thread lie one below the other.
template <class Tiles>
struct TileShare {
  static constexpr unsigned kAcross = Tiles::kCols / 4;

  const float* tile;
  int top, left, rows;  // of the tile
  int down, across;     // of the first quad, within it
  int step;

  __device__ TileShare(int tileTop, int tileLeft, int rowCount, unsigned thread, unsigned threads,
                       const float* tileSums)
      : tile(tileSums),
        top(tileTop),
        left(tileLeft),
        rows(rowCount),
        down(thread / kAcross),
        across(thread % kAcross * 4),
        step(threads / kAcross) {}

  __device__ bool has(int i) const { return down + i * step < rows; }
  __device__ int row(int i) const { return top + down + i * step; }
  __device__ int col() const { return left + across; }
  __device__ int place() const { return Tiles::sumAt(down, across); }
  __device__ Quad sums(int i) const { return loadQuad(tile + place() + i * Tiles::sumAt(step, 0)); }
  __device__ float* in(const Rows& matrix, int i) const {
    return matrix.at(row(0), col()) + ptrdiff_t(i * step) * matrix.pitch;
  }
  // The step must be a multiple of eight, for the quads to share their swizzle.
  __device__ Half* in(const Panels& panels, int i) const {
    return panels.at(row(0), col()) + i * step * Panels::kCols;
  }
  __device__ void skip(int quads) { down += quads * step; }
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

  // What the commonest cases need of a thread's next kCount quads. For any other, it is `load` of the first.
  template <int kCount>
  struct Ahead {
    Quad values[kCount], velocity[kCount];
  };

  // A block's tile, from its sums in shared memory. A warp finishes whole rows.
  template <class Tiles>
  __device__ __forceinline__ void finishTile(int top, int left, const float* sums) const {
    constexpr int kCount = Tiles::kRows * Tiles::kCols / 4 / Tiles::kThreads;
    constexpr int kAtOnce =
        kHalves && kRole == Role::kGradient ? kCount / 2 : kCount;  // for want of registers
    TileShare<Tiles> share(top, left, lesser(int(Tiles::kRows), product.rows - top), threadIdx.x,
                           Tiles::kThreads, sums);
    if (share.rows < Tiles::kRows || !isCommon(share.col())) return finishSlowly(share, loadFirst(share));
    MLP_NO_UNROLL
    for (int done = 0; done < kCount; done += kAtOnce, share.skip(kAtOnce)) {
      Ahead<kAtOnce> ahead;
      loadQuickly<true>(share, ahead);
      storeQuickly<true>(share, ahead);
    }
  }

  // finishTile for a block of any size, in two halves. The first does not need the sums.
  template <class Tiles, int kCount>
  __device__ __forceinline__ void loadAhead(const TileShare<Tiles>& share, Ahead<kCount>& ahead) const {
    if (isCommon(share.col())) return loadQuickly<false>(share, ahead);
    const Loaded loaded = loadFirst(share);
    ahead.values[0] = loaded.value, ahead.velocity[0] = loaded.first, ahead.values[1] = loaded.second;
  }

  template <class Tiles, int kCount>
  __device__ __forceinline__ void finishShare(TileShare<Tiles> share, Ahead<kCount>& ahead) const {
    if (!isCommon(share.col()))
      return finishSlowly(share, {ahead.values[0], ahead.velocity[0], ahead.values[1]});
    MLP_NO_UNROLL
    for (;;) {
      storeQuickly<false>(share, ahead);
      share.skip(kCount);
      if (!share.has(0)) return;
      if (kRole != Role::kForward) loadQuickly<false>(share, ahead);
    }
  }

 private:
  // Plain ReLU or SGD, on whole quads.
  __device__ bool isCommon(int col) const {
    return !product.raw && col + 4 <= out.cols &&
           (kRole == Role::kGradient ? !adam() && out.wholeCols > 0 : all.plain);
  }

  template <class Tiles>
  __device__ __forceinline__ Loaded loadFirst(const TileShare<Tiles>& share) const {
    return share.has(0) && share.col() < out.cols ? load(share.row(0), share.col()) : Loaded{};
  }

  // Going forward, `next` is the bias, which every row shares.
  template <class Tiles>
  __device__ __forceinline__ void finishSlowly(TileShare<Tiles> share, Loaded next) const {
    if (share.col() >= out.cols) return;
    MLP_NO_UNROLL
    for (; share.has(0); share.skip(1)) {
      const Loaded loaded = next;
      if (kRole != Role::kForward && share.has(1)) next = load(share.row(1), share.col());
      store(share.row(0), share.col(), share.sums(0), loaded);
    }
  }

  // `load` and `store` in the commonest cases, with no branch in between, so that the loads go out together.
  // kAll says that the thread has all those quads.
  template <bool kAll, class Tiles, int kCount>
  __device__ __forceinline__ void loadQuickly(const TileShare<Tiles>& share, Ahead<kCount>& ahead) const {
    if (kRole == Role::kForward) ahead.values[0] = load(0, share.col()).value;
    MLP_UNROLL
    for (int i = 0; i < kCount && kRole != Role::kForward; ++i) {
      if (!kAll && !share.has(i)) continue;
      if constexpr (kRole == Role::kGradient) {
        ahead.values[i] = loadQuad(share.in(out, i));
        ahead.velocity[i] = loadQuad(share.in(first(), i));
      } else {
        ahead.values[i] =
            kHalves ? loadQuad(share.in(mask, i)) : loadQuad(share.in(Rows(product.sums, model), i));
      }
    }
  }

  template <bool kAll, class Tiles, int kCount>
  __device__ __forceinline__ void storeQuickly(const TileShare<Tiles>& share, Ahead<kCount>& ahead) const {
    MLP_UNROLL
    for (int i = 0; i < kCount; ++i) {
      if (!kAll && !share.has(i)) break;
      Quad values = share.sums(i);
      if constexpr (kRole == Role::kGradient) {
        MLP_UNROLL
        for (int j = 0; j < 4; ++j)
          sgdUpdate(step.rates, values[j], ahead.values[i][j], ahead.velocity[i][j]);
        values = ahead.values[i];
        storePacked(share.in(first(), i), ahead.velocity[i]);
      } else {
        MLP_UNROLL
        for (int j = 0; j < 4; ++j)
          values[j] = kRole == Role::kForward
                          ? relu(values[j] + ahead.values[0][j])
                          : activateBackward(Activation::kRelu, ahead.values[i][j], values[j]);
      }
      if (!kHalves || kRole == Role::kGradient) storePacked(share.in(out, i), values);
      if (kHalves && (kRole != Role::kGradient || share.row(i) < halfOut.rows))
        storePacked(share.in(halfOut, i), toHalves(values));
    }
  }
};

}  // namespace mlp::graph
