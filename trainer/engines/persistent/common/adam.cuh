// AdamW for several parameters that a thread holds in registers.
#pragma once

#include "../../../device/ptx/approximate.cuh"
#include "../../../ops/optimizer.h"

namespace mlp::persistent {

// adamUpdate, to the bit. The compiler's root and quotient each branch, for zeros too, so they would go one
// after another. Here one test serves them all. The second moment is zero or at least 2^-100.
template <int kCount>
__device__ __forceinline__ void adamUpdateTogether(const UpdateRates<float>& rates,
                                                   const float (&gradient)[kCount], float (&weights)[kCount],
                                                   float (&first)[kCount], float (&second)[kCount]) {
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

}  // namespace mlp::persistent
