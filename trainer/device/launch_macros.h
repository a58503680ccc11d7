// How a kernel is launched, on a GPU and on the emulator alike.
#pragma once

// kernel<<<grid, block>>>(arguments...), and a check that names the kernel if the launch is refused.
#define LAUNCH(kernel, grid, block, ...) LAUNCH_NAMED(#kernel, kernel, grid, block, 0, __VA_ARGS__)

// The same, with `bytes` of dynamic shared memory.
#define LAUNCH_SHARED(kernel, grid, block, bytes, ...) \
  LAUNCH_NAMED(#kernel, kernel, grid, block, bytes, __VA_ARGS__)

#ifdef __CUDACC__
// clang-format off
#define LAUNCH_NAMED(name, kernel, grid, block, bytes, ...) \
  (kernel<<<grid, block, bytes, ::mlp::gpuStream()>>>(__VA_ARGS__), ::mlp::finishLaunch(name))
// clang-format on
#endif
