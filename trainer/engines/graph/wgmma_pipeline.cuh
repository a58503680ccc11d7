// The main loop of a tensor-core tile on sm_90a. TMA fills a ring of stages, and two warpgroups multiply 64
// rows each with wgmma. Both are asynchronous, so no warp is set aside as a producer: each starts the copy
// of one box. With three stages:
//
//   wgmma   |   stage 0   |   stage 1   |   stage 2   |   stage 0   |
//   TMA                   | refill stage 0 ...        |
//                                       | refill stage 1 ...        |
//
// A stage's mbarrier says that it is full. That it is free again follows from wgmmaWait and __syncthreads.
#pragma once

#include "../../device/ptx/wgmma.cuh"
#include "tensor_operand.cuh"

namespace mlp::graph {

template <class A, class B>
struct WgmmaPipeline {
  static constexpr int kTerms = TensorTiles::kStageTerms;
  static constexpr int kWarps = TensorTiles::kThreads / 32;
  static_assert(kWarps == 2 * kBoxes);

  int stages;
  int warp = warpIndex();
  Box box;

  // This part need not wait for the kernel before.
  __device__ __forceinline__ WgmmaPipeline(const A& a, const B& b, int stageCount)
      : stages(stageCount), box(warp < kBoxes ? a.box(warp) : b.box(warp - kBoxes)) {
    initMbarriers(full(0), stages, [](int) { return kWarps; });
    __syncthreads();
  }

  // Leaves `scale` times the sum of terms first .. end - 1 in shared memory.
  __device__ __forceinline__ void multiply(int first, int end, float scale) const {
    MLP_NO_UNROLL
    for (int slot = 0; slot < stages; ++slot) fill(slot, first + slot * kTerms, end);
    Quad sums[TensorTiles::kCols / 8] = {};
    int slot = 0, previous = 0, lap = 0;
    bool inTime = true;
    MLP_NO_UNROLL
    for (int term = first; term < end; term += kTerms) {
      inTime = inTime && mbarrierWaitOrGiveUp(full(slot), lap);
      startStage(sums, stage(slot));
      wgmmaWait<1>(sums);
      __syncthreads();
      if (term > first) fill(previous, term + (stages - 1) * kTerms, end);
      previous = slot;
      slot = slot + 1 < stages ? slot + 1 : 0;
      lap += int(slot == 0);
    }
    wgmmaWait<0>(sums);
    trapUnless(inTime);
    __syncthreads();
    MLP_UNROLL
    for (int j = 0; j < TensorTiles::kCols / 8; ++j) spillFragment(sums[j], warp * 16, 8 * j, scale);
  }

 private:
  __device__ static TensorTiles::Stage& stage(int slot) { return dynamicShared<TensorTiles::Stage>()[slot]; }
  __device__ Mbarrier* full(int slot) const { return reinterpret_cast<Mbarrier*>(&stage(stages)) + slot; }

  __device__ __forceinline__ void fill(int slot, int term, int end) const {
    if (term >= end || !electOne()) return;
    constexpr unsigned kBytes = kBoxHalves * sizeof(Half);
    mbarrierExpectBytes(full(slot), box.source != nullptr ? kBytes : 0);
    if (box.source != nullptr)
      tmaLoad(reinterpret_cast<char*>(&stage(slot)) + warp * kBytes, box.at(term), kBytes, full(slot));
  }

  template <class Operand>
  __device__ static MatrixDescriptor describe(const Half* first) {
    return descriptorAt(reinterpret_cast<const SwizzledTile*>(first),
                        Operand::kPanelRows * Panels::kCols * sizeof(Half));
  }

  __device__ __forceinline__ void startStage(Quad (&sums)[16], const TensorTiles::Stage& operands) const {
    const MatrixDescriptor left = describe<A>(operands.a + A::offset(warp / 4 * 64, 0));
    const MatrixDescriptor right = describe<B>(operands.b);
    wgmmaFence();
    MLP_UNROLL
    for (int k = 0; k < kTerms; k += 16) {
      wgmma64x128<A::kKMajor, B::kKMajor>(sums, left + A::offset(0, k) * sizeof(Half),
                                          right + B::offset(0, k) * sizeof(Half));
    }
    wgmmaCommit();
  }
};

}  // namespace mlp::graph
