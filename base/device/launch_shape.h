// The launches that <<< >>> cannot express: cooperative ones, and those of thread block clusters.
#pragma once

#include "launch.h"

#ifdef __CUDACC__

#include <mutex>

namespace mlp {

// A launch's configuration. Making one also lets the kernel have that much shared memory, and such clusters.
class LaunchShape {
 public:
  cudaLaunchConfig_t config;

  LaunchShape(const void* kernel, dim3 grid, dim3 block, size_t sharedBytes, unsigned clusterBlocks)
      : config{grid, block, sharedBytes, gpuStream(), attributes_, 0} {
    if (sharedBytes > 48 << 10) allowSharedMemory(kernel, int(sharedBytes));
    if (clusterBlocks == 1) return;
    checkCuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
              "asking for clusters");
    add(cudaLaunchAttributeClusterDimension).clusterDim = {clusterBlocks, 1, 1};
  }
  LaunchShape(const LaunchShape&) = delete;

  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) {
    attributes_[config.numAttrs].id = id;
    return attributes_[config.numAttrs++].val;
  }

 private:
  // The limit only ever rises: a recorded graph, or another thread, may still launch the kernel with more.
  static void allowSharedMemory(const void* kernel, int bytes) {
    static std::mutex mutex;
    const std::lock_guard<std::mutex> lock(mutex);
    cudaFuncAttributes now;
    checkCuda(cudaFuncGetAttributes(&now, kernel), "asking for shared memory");
    if (now.maxDynamicSharedSizeBytes >= bytes) return;
    checkCuda(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
              "asking for shared memory");
  }

  cudaLaunchAttribute attributes_[2] = {};
};

// Runs a kernel whose blocks wait for each other, along x. CUDA refuses it unless all are on the chip at
// once, or x is one cluster: those it starts whole, as there is room.
template <auto kKernel, class Argument>
void launchCooperative(const char* name, dim3 grid, dim3 block, size_t sharedBytes, const Argument& argument,
                       unsigned clusterBlocks = 1) {
  LaunchShape shape(reinterpret_cast<const void*>(kKernel), grid, block, sharedBytes, clusterBlocks);
  if (grid.x != clusterBlocks) shape.add(cudaLaunchAttributeCooperative).cooperative = 1;
  cudaLaunchKernelEx(&shape.config, kKernel, argument);
  finishLaunch(name);
}

}  // namespace mlp

#endif
