// Launches a kernel on the GPU, and reports a refused launch under the kernel's name.
#pragma once

#include <functional>

#include "device.h"

#ifdef __CUDACC__

namespace mlp::gpu {

template <class T>
__device__ T* dynamicShared() {
  extern __shared__ __align__(128) unsigned char dynamicSharedBytes[];
  return reinterpret_cast<T*>(dynamicSharedBytes);
}

// Hears of each launch of this thread, if set: see kernel_times.h.
inline thread_local const std::function<void(const char* kernel)>* afterLaunch = nullptr;

inline void finishLaunch(const char* kernel) {
  ++launchContext.launches;
  const cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) checkCuda(status, format("launching %s", kernel).c_str());
  if (afterLaunch != nullptr) (*afterLaunch)(kernel);
}

// Runs a kernel whose blocks wait for each other. CUDA refuses it unless all are on the chip at once.
template <auto kKernel, class Argument>
void launchTogether(const char* name, dim3 grid, dim3 block, size_t sharedBytes, Argument argument) {
  checkCuda(cudaFuncSetAttribute(kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize, int(sharedBytes)),
            name);
  void* arguments[] = {&argument};
  cudaLaunchCooperativeKernel(reinterpret_cast<const void*>(kKernel), grid, block, arguments, sharedBytes,
                              gpuStream());
  finishLaunch(name);
}

}  // namespace mlp::gpu

#endif
