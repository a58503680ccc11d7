// Calls a tuned engine's device code.
//
// The program runs those engines on a GPU only, since `simd` gives the same bits far sooner than the
// emulator would. A build that defines MLP_EMULATE_TUNED_ENGINES compiles their emulated forms too, which
// is how a machine with no GPU checks them.
#pragma once

#include "../device/device.h"

#if defined(MLP_EMULATE_TUNED_ENGINES)
#define MLP_ON_TUNED(device, ...) MLP_ON(device, __VA_ARGS__)
#elif defined(__CUDACC__)
#define MLP_ON_TUNED(device, ...) ((device).select(), ::mlp::gpu::__VA_ARGS__)
#else
#define MLP_ON_TUNED(device, ...)                   \
  (void(sizeof((::mlp::emulated::__VA_ARGS__, 0))), \
   throw ::mlp::deviceError("this build was made without CUDA"))
#endif
