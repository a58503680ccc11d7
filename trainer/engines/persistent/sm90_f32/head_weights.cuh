// What an epilogue warp needs of the head's parameters, in its registers. Outputs that the model lacks stay
// zeros.
#pragma once

#include "context.cuh"
#include "exchange.cuh"

namespace mlp::persistent::sm90_f32 {

struct HeadWeights {
  Packed<uint32_t, 4> quads[16] = {};
  Packed<uint32_t, 2> hiddenBiases;
  Packed<uint32_t, 1> outputBiases;

  // Waits for the head optimisers' version for step `index`.
  __device__ __forceinline__ HeadWeights(const BlockContext& ctx, int index) {
    const HeadVersion& version = ctx.version(index);
    const int output = groupThread() % kFixedOutputs, count = ctx.model.last.outputs;
    MLP_NO_UNROLL
    for (int polls = 0;; keepWaiting(++polls)) {
      loadRelaxed(hiddenBiases, version.hiddenBias + 2 * groupThread());
      loadRelaxed(outputBiases, version.outputBias + output);
      // The biases say when the rest is worth asking for.
      if (!__all_sync(~0U, greater(greater(hiddenBiases[0], hiddenBiases[1]), outputBiases[0]) != kSentinel))
        continue;
      MLP_UNROLL
      for (int i = 0; i < 8; ++i) {
        if (output < count) loadRelaxed(quads[i], version.forward[i][groupThread()]);
        if (2 * i < count) loadRelaxed(quads[8 + i], version.backward[i][groupThread()]);
      }
      uint32_t top = 0;
      MLP_UNROLL
      for (int n = 0; n < 64; ++n) top = greater(top, quads[n / 4][n % 4]);
      if (__all_sync(~0U, top != kSentinel)) return;
    }
  }

  // From unit `n` of the thread's segment to its output.
  __device__ float forward(int n) const { return exact::bitCast<float>(quads[n / 4][n % 4]); }
  // From the thread's unit `i` to any output.
  __device__ float backward(int i, int output) const {
    return exact::bitCast<float>(quads[8 + output / 2][output % 2 * 2 + i]);
  }
  __device__ float hiddenBias(int i) const { return exact::bitCast<float>(hiddenBiases[i]); }
  __device__ float outputBias() const { return exact::bitCast<float>(outputBiases[0]); }
};

}  // namespace mlp::persistent::sm90_f32
