// What a launch on the GPU needs: its stream, and a check that names the kernel if CUDA refuses it.
#pragma once

#ifdef __CUDACC__

#include <cuda_fp16.h>
#include <cuda_runtime.h>

// sm_90a has wgmma and fast multicast, which no other card will. Our kernels for it also use 128-bit
// atomic loads and stores, which PTX has from CUDA 12.3.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && CUDART_VERSION >= 12030
#define MLP_IS_SM90A 1
#else
#define MLP_IS_SM90A 0
#endif

namespace mlp {

// All our work goes to one stream, and not the legacy one, which a graph cannot capture.
inline cudaStream_t gpuStream() { return cudaStreamPerThread; }

// Throws an Error that begins with `doing`, unless the status is success.
void checkCuda(cudaError_t status, const char* doing);

// Counts the launch just made, and throws if CUDA refused it.
void finishLaunch(const char* kernel);

}  // namespace mlp

#endif
