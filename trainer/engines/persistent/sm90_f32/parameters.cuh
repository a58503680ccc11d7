// Some parameters and their moments, in a thread's registers.
#pragma once

#include "../common/adam.cuh"
#include "context.cuh"
#include "exchange.cuh"

namespace mlp::persistent::sm90_f32 {

template <int kCount>
struct Parameters {
  float weights[kCount] = {};
  float first[kCount] = {};
  float second[kCount] = {};
  float gradient[kCount] = {};

  // place(n) is where number n lies in the model, or -1 for padding.
  template <bool kSave, class Context, class Place>
  __device__ __forceinline__ void transfer(const Context& ctx, Place place) {
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n)
      ctx.task.template transfer<kSave>(ctx.task.modelIndex, ctx.adam(), place(n), weights[n], first[n],
                                        second[n]);
  }

  // In a buffer that has all the model's parameters.
  template <class Place>
  __device__ __forceinline__ void publishGradient(uint32_t* buffer, Place place) const {
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n) {
      const int index = readyNow(place(n));
      uint32_t* word = readyNow(buffer + index);
      if (index >= 0) publish<1>(word, {{gradient[n]}});
    }
  }

  __device__ __forceinline__ void clip(float factor) {
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n) gradient[n] = exact::mul(gradient[n], factor);
  }

  template <class Context>
  __device__ __forceinline__ void update(const Context& ctx, const UpdateRates<float>& rates) {
    if (ctx.adam()) return adamUpdateTogether(rates, gradient, weights, first, second);
    MLP_UNROLL
    for (int n = 0; n < kCount; ++n) sgdUpdate(rates, gradient[n], weights[n], first[n]);
  }
};

}  // namespace mlp::persistent::sm90_f32
