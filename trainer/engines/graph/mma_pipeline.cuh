// The main loop of a tensor-core tile on any GPU. Eight warps, four down by two across, multiply 32 x 64 each
// with mma.sync from one stage, while cp.async fills the other.
#pragma once

#include "../../device/ptx/cp_async.cuh"
#include "tensor_operand.cuh"

namespace mlp::graph {

// A thread's share of the copy of one operand to a stage. Before sm_80 there is no cp.async, and the halves
// wait in registers between `start` and `finish`.
template <class Operand>
struct StageCopy {
  static constexpr int kChunkHalves = kBoxHalves / TensorTiles::kThreads;  // 16 bytes

  const Operand& operand;
  Quad held[kBoxes] = {};

  __device__ __forceinline__ void start(int term, [[maybe_unused]] Half* stage) {
    MLP_UNROLL
    for (int i = 0; i < kBoxes; ++i) {
      const Box box = operand.box(i);
      if (box.source == nullptr) continue;
      if constexpr (kHasCpAsync) {
        cpAsync16(stage + i * kBoxHalves + own(), box.at(term) + own());
      } else {
        held[i] = *reinterpret_cast<const Quad*>(box.at(term) + own());
      }
    }
  }

  __device__ __forceinline__ void finish([[maybe_unused]] Half* stage) const {
    if constexpr (kHasCpAsync) {
      cpAsyncWaitAll();
    } else {
      MLP_UNROLL
      for (int i = 0; i < kBoxes; ++i) *reinterpret_cast<Quad*>(stage + i * kBoxHalves + own()) = held[i];
    }
  }

  __device__ static int own() { return threadIdx.x * kChunkHalves; }
};

template <class A, class B>
struct MmaPipeline {
  static constexpr int kTerms = TensorTiles::kStageTerms;
  static constexpr int kDown = 2, kAcross = 8;  // a warp's fragments of sums

  const A& a;
  const B& b;

  // Leaves `scale` times the sum of terms first .. end - 1 in shared memory.
  __device__ __forceinline__ void multiply(int first, int end, float scale) const {
    StageCopy<A> copyA{a};
    StageCopy<B> copyB{b};
    copyA.start(first, stageOf(first).a);
    copyB.start(first, stageOf(first).b);
    Quad sums[kDown][kAcross] = {};
    MLP_NO_UNROLL
    for (int term = first; term < end; term += kTerms) {
      copyA.finish(stageOf(term).a);
      copyB.finish(stageOf(term).b);
      __syncthreads();  // this stage is full, and every warp has left the other
      if (const int next = term + kTerms; next < end) {
        copyA.start(next, stageOf(next).a);
        copyB.start(next, stageOf(next).b);
      }
      addStage(sums, stageOf(term));
    }
    __syncthreads();
    MLP_UNROLL
    for (int n = 0; n < kDown * kAcross; ++n)
      spillFragment(sums[n / kAcross][n % kAcross], warpTop() + n / kAcross * 16,
                    warpLeft() + n % kAcross * 8, scale);
  }

 private:
  __device__ static TensorTiles::Stage& stageOf(unsigned term) {
    return dynamicShared<TensorTiles::Stage>()[term / kTerms % 2];
  }
  __device__ static int warpTop() { return threadIdx.x / 64 * 16 * kDown; }
  __device__ static int warpLeft() { return threadIdx.x / 32 % 2 * 8 * kAcross; }

  // 16 lines by 16 terms. Entry i has lines 8 (i % 2) .. and terms 8 (i / 2) ..
  template <class Operand>
  __device__ __forceinline__ static Fragment loadFragment(const Half* stage, int line, int term) {
    const int matrix = threadIdx.x % 32 / 8, row = threadIdx.x % 8;
    line += matrix % 2 * 8 + (Operand::kKMajor ? row : 0);
    term += matrix / 2 * 8 + (Operand::kKMajor ? 0 : row);
    return ldmatrix<!Operand::kKMajor>(stage + Operand::offset(line, term));
  }

  __device__ __forceinline__ static void addStage(Quad (&sums)[kDown][kAcross],
                                                  const TensorTiles::Stage& stage) {
    MLP_UNROLL
    for (int k = 0; k < kTerms; k += 16) {
      Fragment left[kDown];
      MLP_UNROLL
      for (int i = 0; i < kDown; ++i) left[i] = loadFragment<A>(stage.a, warpTop() + 16 * i, k);
      MLP_UNROLL
      for (int j = 0; j < kAcross; j += 2) {
        const Fragment right = loadFragment<B>(stage.b, warpLeft() + 8 * j, k);
        MLP_UNROLL
        for (int i = 0; i < kDown; ++i) {
          mma(sums[i][j], left[i], right[0], right[2]);
          mma(sums[i][j + 1], left[i], right[1], right[3]);
        }
      }
    }
  }
};

}  // namespace mlp::graph
