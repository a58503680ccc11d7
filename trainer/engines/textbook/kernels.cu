// Compiles kernels.cuh for the GPU, and again for the emulator.

#include "kernels.h"

#include "../../device/launch_macros.h"
#include "../../ops/segments.h"
#include "base/arithmetic.h"
#include "nogpu/emulator/intrinsics.h"

#ifdef __CUDACC__
namespace mlp::textbook::gpu {
#include "kernels.cuh"
}
#endif

#pragma push_macro("LAUNCH_NAMED")
#undef LAUNCH_NAMED
#define LAUNCH_NAMED LAUNCH_ON_EMULATOR
#include "nogpu/emulator/begin_keywords.h"
namespace emulated::textbook {
using namespace mlp;
using namespace mlp::textbook;
#include "kernels.cuh"
}  // namespace emulated::textbook
#include "nogpu/emulator/end_keywords.h"
#pragma pop_macro("LAUNCH_NAMED")

namespace mlp::textbook {

template <class T>
Kernels<T> kernelsFor([[maybe_unused]] bool onGpu) {
#ifdef __CUDACC__
  if (onGpu) return gpu::table<T>();
#endif
  return emulated::textbook::table<T>();
}

template Kernels<float> kernelsFor(bool);
template Kernels<double> kernelsFor(bool);

}  // namespace mlp::textbook
