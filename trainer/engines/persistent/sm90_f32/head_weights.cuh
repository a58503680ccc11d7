// What an epilogue warp needs of the head's parameters. A narrow head's are in its registers, and a wide
// one's in shared memory. Outputs that the model lacks stay zeros.
#pragma once

#include "context.cuh"
#include "exchange.cuh"

namespace mlp::persistent::sm90_f32 {

template <class Config>
class HeadWeights {
 public:
  static constexpr int kOwn = Config::kOwnUnits;

  // Waits for the head optimisers' version for step `index`.
  __device__ __forceinline__ HeadWeights(const BlockContext<Config>& ctx, int index) : shared_(ctx.shared) {
    const HeadVersion<Config>& version = ctx.version(index);
    const int output = groupThread() % kFixedOutputs, count = ctx.model.last.outputs;
    MLP_NO_UNROLL
    for (int polls = 0;; keepWaiting(++polls)) {
      loadRelaxed(hiddenBiases_, version.hiddenBias + kOwn * groupThread());
      loadRelaxed(outputBias_, version.outputBias + output);
      // The biases say when the rest is worth asking for.
      uint32_t top = outputBias_[0];
      MLP_UNROLL
      for (int i = 0; i < kOwn; ++i) top = greater(top, hiddenBiases_[i]);
      if (!__all_sync(~0U, top != kSentinel)) continue;
      MLP_UNROLL
      for (int i = 0; i < 16; ++i) {
        const bool exists = kIsWide ? i < count : i < 8 ? output < count : 2 * (i - 8) < count;
        if (exists) loadRelaxed(quads_[i], version.weights[i][groupThread()]);
      }
      MLP_UNROLL
      for (int n = 0; n < 64; ++n) top = greater(top, quads_[n / 4][n % 4]);
      if (__all_sync(~0U, top != kSentinel)) break;
    }
    if constexpr (kIsWide) {
      namedBarrierSync(kAmongEpilogue, kWarpgroup);  // the last step's have been read
      MLP_UNROLL
      for (int i = 0; i < 16; ++i) shared_.head[i][groupThread()] = exact::bitCast<Quad>(quads_[i]);
      namedBarrierSync(kAmongEpilogue, kWarpgroup);
      MLP_UNROLL
      for (int i = 0; i < 8; ++i) quads_[i] = exact::bitCast<Packed<uint32_t, 4>>(loadForward(i));
    }
  }

  // From quad `i` of the thread's segment to its output.
  __device__ __forceinline__ Quad forward(int i) const {
    return i < 8 ? exact::bitCast<Quad>(quads_[i]) : loadForward(i);
  }

  // From the thread's units to any output.
  __device__ __forceinline__ Packed<float, kOwn> backward(int output) const {
    if constexpr (kIsWide) {
      return shared_.head[output][groupThread()];
    } else {
      const auto quad = exact::bitCast<Quad>(quads_[8 + output / 2]);
      return {{quad[output % 2 * 2], quad[output % 2 * 2 + 1]}};
    }
  }

  __device__ float hiddenBias(int i) const { return exact::bitCast<float>(hiddenBiases_[i]); }
  __device__ float outputBias() const { return exact::bitCast<float>(outputBias_[0]); }

 private:
  static constexpr bool kIsWide = kOwn == 4;

  __device__ Quad loadForward(int i) const {
    return shared_.head[groupThread() % kFixedOutputs][groupThread() / kFixedOutputs * 16 + i];
  }

  Shared<Config>& shared_;
  Packed<uint32_t, 4> quads_[16] = {};
  Packed<uint32_t, kOwn> hiddenBiases_;
  Packed<uint32_t, 1> outputBias_;
};

}  // namespace mlp::persistent::sm90_f32
