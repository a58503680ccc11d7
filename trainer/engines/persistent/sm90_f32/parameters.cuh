// Some parameters and their moments, in a thread's registers.
#pragma once

#include "../common/adam.cuh"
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
    if (ctx.adam()) return adamUpdateTogether(rates, gradient, weights, first, second);
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n) sgdUpdate(rates, gradient[n], weights[n], first[n]);
  }
};

}  // namespace mlp::persistent::sm90_f32
