// Some parameters and their moments, in a thread's registers.
#pragma once

#include "../../../device/ptx/approximate.cuh"
#include "context.cuh"

namespace mlp::persistent::sm90_f32 {

template <int kCount>
struct Parameters {
  float weights[kCount] = {};
  float first[kCount] = {};
  float second[kCount] = {};

  // place(n) is where number n lies in the model, or -1 for padding.
  template <bool kSave, class Place>
  __device__ __forceinline__ void transfer(const BlockContext& ctx, Place place) {
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n)
      ctx.task.transfer<kSave>(ctx.task.modelIndex, ctx.adam(), place(n), weights[n], first[n], second[n]);
  }

  __device__ __forceinline__ void update(const BlockContext& ctx, const UpdateRates<float>& rates,
                                         const float (&gradient)[kCount]) {
    if (ctx.adam()) return updateAdam(rates, gradient);
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n) sgdUpdate(rates, gradient[n], weights[n], first[n]);
  }

 private:
  // adamUpdate, to the bit. The compiler's root and quotient each branch, for zeros too, so they would go one
  // after another. Here one test serves them all. The moments are zero or above kTiny.
  __device__ __forceinline__ void updateAdam(const UpdateRates<float>& rates,
                                             const float (&gradient)[kCount]) {
    float changes[kCount];
    bool moderate = true;
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n) {
      adamMoments(rates, gradient[n], first[n], second[n]);
      const float root = second[n] == 0 ? 0.0F : moderateSqrt(second[n]);
      changes[n] = moderateQuotient(first[n], adamSpread(rates, root));
      moderate &= second[n] < 0x1p28F && fabsf(first[n]) < 0x1p28F;
    }
    if (!moderate) {
      MLP_UNROLL
      for (int n = 0; n < kCount; ++n) changes[n] = first[n] / adamSpread(rates, exact::sqrt(second[n]));
    }
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n) weights[n] = adamWeight(rates, weights[n], changes[n]);
  }
};

}  // namespace mlp::persistent::sm90_f32
