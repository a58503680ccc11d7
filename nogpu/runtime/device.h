// CUDA's runtime: errors, the device and its limits.
#pragma once

#include "base/compiler.h"
#include "types.h"

namespace mlp::emulator {
emulated::cudaError_t describeDevice(emulated::cudaDeviceProp* card, int device);

// The program drops this result of a call. A failure is then unseen, until it asks for the last error.
void ignore(emulated::cudaError_t result);

// The translator puts `Dropped(),` before a call that is a whole statement.
struct Dropped {
  emulated::cudaError_t operator,(emulated::cudaError_t result) const {
    if (result != emulated::cudaSuccess) ignore(result);
    return result;
  }
};
}  // namespace mlp::emulator

namespace emulated {

cudaError_t cudaGetLastError();
cudaError_t cudaPeekAtLastError();
const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);

cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp* wanted);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaDriverGetVersion(int* version);
cudaError_t cudaRuntimeGetVersion(int* version);
cudaError_t cudaSetDeviceFlags(unsigned flags);
cudaError_t cudaGetDeviceFlags(unsigned* flags);
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value);
cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit);
cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache preference);
cudaError_t cudaDeviceGetCacheConfig(cudaFuncCache* preference);
cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig banks);
cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* banks);
cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer);
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags);
cudaError_t cudaDeviceDisablePeerAccess(int peer);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaDeviceReset();

// CUDA 12 renames this one by a macro, so it must not be what the library defines.
MLP_INLINE cudaError_t cudaGetDeviceProperties(cudaDeviceProp* card, int device) {
  return mlp::emulator::describeDevice(card, device);
}

// The names in older books.
MLP_INLINE cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
MLP_INLINE cudaError_t cudaThreadExit() { return cudaDeviceReset(); }

// There is no profiler to start, and no cache to reset.
inline cudaError_t cudaProfilerStart() { return cudaSuccess; }
inline cudaError_t cudaProfilerStop() { return cudaSuccess; }
inline cudaError_t cudaCtxResetPersistingL2Cache() { return cudaSuccess; }

}  // namespace emulated
