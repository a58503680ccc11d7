// How many thread block clusters a GPU runs at once, which the kernels for sm_90a are planned by.

#include "backend.h"
#include "launch_shape.h"

namespace mlp {
namespace {

// Whether the code that the GPU has loaded is for sm_90a.
__device__ bool builtForHopper = MLP_IS_SM90A;

__global__ void emptyKernel() {}

// A cluster cannot span two of the GPU's groups of multiprocessors (GPCs), whose sizes differ by the chip.
int clustersAtOnce(const GpuInfo& gpu, unsigned blocks) {
  const void* anyKernel = reinterpret_cast<const void*>(emptyKernel);
  const LaunchShape shape(anyKernel, blocks, 32, gpu.sharedBytesPerBlock, blocks);
  int count = 0;
  if (cudaOccupancyMaxActiveClusters(&count, anyKernel, &shape.config) == cudaSuccess) return count;
  cudaGetLastError();  // a size that this GPU does not offer
  return 0;
}

}  // namespace

void countClusters(GpuInfo& gpu) {
  bool forHopper = false;
  checkCuda(cudaMemcpyFromSymbol(&forHopper, builtForHopper, sizeof forHopper), "loading the kernels");
  if (!forHopper) return;
  gpu.clustersOf8 = clustersAtOnce(gpu, 8);
  gpu.clustersOf16 = clustersAtOnce(gpu, 16);
}

}  // namespace mlp
