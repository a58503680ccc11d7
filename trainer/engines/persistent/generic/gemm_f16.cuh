// A block's float16 product on the tensor cores (mma.cuh). The operands lie as in gemm_f32.cuh.
//
// A warp owns a square of kSide x kSide sums. Each sum is one chain over all its terms, so its bits do not
// depend on how the product was cut into tiles.
#pragma once

#include "exchange.cuh"

namespace mlp::persistent::generic {

template <Form kForm, int kSide>
struct HalfGemm {
  static constexpr bool kIsGradient = kForm == Form::kGradient, kIsBackward = kForm == Form::kBackward;

  const BlockContext<Half>& ctx;
  const HalfProduct op;

  __device__ __forceinline__ void run() const {
    if (!kIsGradient && op.bandsStay != 0) {
      namedBarrierSync(1 + op.across.quotient(ctx.warp), 32 * op.across.value);
    } else if (op.firstWarp < 0) {
      awaitOperands();
    }
    MLP_NO_UNROLL
    for (int item = unsigned(ctx.warp - greater(op.firstWarp, 0)) % kWarps; item < op.items; item += kWarps) {
      const int top = kSide * op.across.quotient(item), left = kSide * op.across.remainder(item);
      if (!kIsGradient && top >= ctx.rows) break;
      Square square{top + lane() / 4, left + lane() % 4 * 2, kIsGradient && top + kSide == op.biasRow, {}};
      if (kIsGradient && op.finish == HalfProduct::kPartialSum && ctx.top > ctx.taskTop)
        loadPartialSum(square);
      multiply(square, top, left);
      finish(square);
    }
  }

 private:
  static constexpr int kTiles = kSide / 16;
  using Pair = Packed<float, 2>;

  __device__ static int lane() { return threadIdx.x % 32; }

  // A lane's share of a square. A gradient has one more row of tiles, where a is all ones: the column sums.
  struct Square {
    int row, col;    // of the lane's first pair of neighbours
    bool holdsBias;  // in the first row of those tiles, which the first four lanes have
    Quad sums[kTiles + int(kIsGradient)][2 * kTiles];  // [16 rows][8 columns]

    // Calls visit(rows down, columns across, pair) for each of the lane's pairs. It may change the pair.
    template <class Visit>
    __device__ __forceinline__ void eachPair(Visit visit) {
      MLP_UNROLL
      for (int n = 0; n < (2 * kTiles + int(kIsGradient)) * 2 * kTiles; ++n) {
        const int down = n / (2 * kTiles), across = n % (2 * kTiles);  // in eights
        Quad& quad = sums[down / 2][across];
        Pair pair{{quad[down % 2 * 2], quad[down % 2 * 2 + 1]}};
        if (down < 2 * kTiles || (holdsBias && lane() < 4)) visit(8 * down, 8 * across, pair);
        quad[down % 2 * 2] = pair[0];
        quad[down % 2 * 2 + 1] = pair[1];
      }
    }

    // The lane's pair that lies so far down and across, in a tile of Elements.
    template <class Element>
    __device__ char* in(char* memory, Place tile, int down, int across) const {
      return memory + tile.offset(row, col * int(sizeof(Element))) + down * tile.pitch +
             across * int(sizeof(Element));
    }
  };

  // The row of an 8 x 8 matrix that this lane names to ldmatrix, in bytes; the distance to the operand's next
  // 16 rows or columns; and that to its next 16 terms.
  struct Walk {
    int at, between, stride;

    template <bool kTransposed>
    __device__ Fragment load(int turn, int tile) const {
      return ldmatrix<kTransposed>(sharedAt<Half>(at + turn * stride + tile * between));
    }
  };

  // The four matrices of a 16 x 16 tile at (row, col), taken down its columns or along its rows.
  __device__ static int downFirst(Place tile, int row, int col) {
    return tile.offset(row + lane() % 16, 2 * (col + lane() / 16 * 8));
  }
  __device__ static int acrossFirst(Place tile, int row, int col) {
    return tile.offset(row + lane() % 8 + lane() / 16 * 8, 2 * (col + lane() / 8 % 2 * 8));
  }

  __device__ __forceinline__ void multiply(Square& square, int top, int left) const {
    Walk a = kIsGradient ? Walk{acrossFirst(op.a, 0, top), 32, 16 * op.a.pitch}
                         : Walk{downFirst(op.a, top, 0), 16 * op.a.pitch, 32};
    Walk b = kIsBackward ? Walk{acrossFirst(op.b, left, 0), 16 * op.b.pitch, 32}
                         : Walk{downFirst(op.b, 0, left), 32, 16 * op.b.pitch};
    int count = kIsGradient ? ctx.rows : op.terms;
    MLP_NO_UNROLL
    for (; count >= 64; count -= 64) addTerms<4>(square, a, b);
    MLP_NO_UNROLL
    for (; count > 0; count -= 16) addTerms<1>(square, a, b);
  }

  template <int kTurns>
  __device__ __forceinline__ static void addTerms(Square& square, Walk& a, Walk& b) {
    Fragment left[kTurns][kTiles], right[kTurns][kTiles];
    MLP_UNROLL
    for (int n = 0; n < kTurns * kTiles; ++n) {
      left[n / kTiles][n % kTiles] = a.template load<kIsGradient>(n / kTiles, n % kTiles);
      right[n / kTiles][n % kTiles] = b.template load<!kIsBackward>(n / kTiles, n % kTiles);
    }
    MLP_UNROLL
    for (int turn = 0; turn < kTurns; ++turn) {
      MLP_UNROLL
      for (int n = 0; n < (kTiles + int(kIsGradient)) * 2 * kTiles; ++n) {
        const int down = n / (2 * kTiles), across = n % (2 * kTiles);
        const uint32_t ones = packHalves(1, 1);
        const Fragment rows = down < kTiles ? left[turn][down % kTiles] : Fragment{{ones, ones, ones, ones}};
        const Fragment& cols = right[turn][across / 2];
        if (down < kTiles || square.holdsBias)
          mma(square.sums[down][across], rows, cols[across % 2 * 2], cols[across % 2 * 2 + 1]);
      }
    }
    a.at += kTurns * a.stride;
    b.at += kTurns * b.stride;
  }

  __device__ __forceinline__ void loadPartialSum(Square& square) const {
    op.result.exists() ? loadSums(square, sharedAt<char>(0), op.result)
                       : loadSums(square, ctx.workspace, op.published);
  }

  __device__ __forceinline__ static void loadSums(Square& square, char* memory, Place tile) {
    square.eachPair([&](int down, int across, Pair& pair) MLP_INLINE_LAMBDA {
      pair = *reinterpret_cast<const Pair*>(square.template in<float>(memory, tile, down, across));
    });
  }

  __device__ __forceinline__ static void storeSums(Square& square, char* memory, Place tile) {
    square.eachPair([&](int down, int across, Pair& pair) MLP_INLINE_LAMBDA {
      *reinterpret_cast<Pair*>(square.template in<float>(memory, tile, down, across)) = pair;
    });
  }

  __device__ __forceinline__ void finish(Square& square) const {
    const bool waits = kIsGradient && op.result.exists() && ctx.top + ctx.rows < ctx.taskEnd;
    if (op.finish == HalfProduct::kSums || waits) {
      storeSums(square, sharedAt<char>(0), op.result);
    } else if constexpr (kIsGradient) {
      storeSums(square, ctx.workspace, op.published);
    } else {
      passThroughRelu(square);
    }
  }

  // Each pair becomes two halves, which take the place of its first float.
  __device__ __forceinline__ void passThroughRelu(Square& square) const {
    const auto halvesIn = [&](Place tile, int down, int across) MLP_INLINE_LAMBDA -> uint32_t& {
      return *reinterpret_cast<uint32_t*>(square.template in<Half>(sharedAt<char>(0), tile, down, across));
    };
    square.eachPair([&](int down, int across, Pair& pair) MLP_INLINE_LAMBDA {
      if constexpr (kIsBackward) {
        pair[0] = exact::bitCast<float>(packHalves(pair[0], pair[1]) &
                                        nonzeroHalves(halvesIn(op.epilogueInput, down, across)));
      } else {
        const Pair bias = loadPacked<2>(sharedAt<float>(op.epilogueInput.at) + square.col + across);
        pair[0] = exact::bitCast<float>(packRectified(pair[0] + bias[0], pair[1] + bias[1]));
      }
    });
    if (op.result.exists())
      square.eachPair([&](int down, int across, Pair& pair) MLP_INLINE_LAMBDA {
        halvesIn(op.result, down, across) = exact::bitCast<uint32_t>(pair[0]);
      });
    if (!op.published.exists()) return;
    const Publisher out(ctx, op.published, square.row, 2 * square.col);
    square.eachPair([&](int down, int across, Pair& pair) MLP_INLINE_LAMBDA {
      out.publish<1>(down, 2 * across, {{exact::bitCast<uint32_t>(pair[0])}});
    });
  }
};

template <Form kForm, int kVariant>
__device__ __forceinline__ void multiply(const BlockContext<Half>& ctx, const HalfProduct& op) {
  if constexpr (kVariant < 2) {
    HalfGemm<kForm, warpSideOf(kVariant)> gemm{ctx, op};
    gemm.run();
  }
}

}  // namespace mlp::persistent::generic
