// How the trainer launches a kernel, on a GPU and on the emulator alike.
#pragma once

#include "base/device/launch.h"

// kernel<<<grid, block>>>(arguments...), and a check that names the kernel if the launch is refused.
#define LAUNCH(kernel, grid, block, ...) LAUNCH_NAMED(#kernel, kernel, grid, block, 0, __VA_ARGS__)

// The same, with `bytes` of dynamic shared memory.
#define LAUNCH_SHARED(kernel, grid, block, bytes, ...) \
  LAUNCH_NAMED(#kernel, kernel, grid, block, bytes, __VA_ARGS__)

// clang-format off
#define LAUNCH_ON_GPU(name, kernel, grid, block, bytes, ...) \
  (kernel<<<grid, block, bytes, ::mlp::gpuStream()>>>(__VA_ARGS__), ::mlp::finishLaunch(name))
// clang-format on

#define LAUNCH_ON_EMULATOR(name, kernel, grid, block, bytes, ...)                                      \
  ::mlp::emulator::launch(                                                                             \
      {name, grid, block, size_t(bytes)}, [](auto... copies) MLP_KERNEL_LAMBDA { kernel(copies...); }, \
      __VA_ARGS__)

#ifdef __CUDACC__
#define LAUNCH_NAMED LAUNCH_ON_GPU
#else
#define LAUNCH_NAMED LAUNCH_ON_EMULATOR
#endif
