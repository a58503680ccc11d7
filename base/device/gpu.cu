// The CUDA runtime as a Backend. It finds a GPU that this build can use, or says why there is none.

#include <memory>
#include <string>

#include "../error.h"
#include "../setting_name.h"
#include "device.h"
#include "launch.h"

namespace mlp {

void checkCuda(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw deviceError(format("%s: %s (%s)", doing, cudaGetErrorString(status), cudaGetErrorName(status)));
}

void finishLaunch(const char* kernel) {
  ++launchContext.launches;
  const cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) checkCuda(status, format("launching %s", kernel).c_str());
  if (launchContext.afterLaunch != nullptr) (*launchContext.afterLaunch)(kernel);
}

namespace {

class GpuBackend : public Backend {
 public:
  explicit GpuBackend(int ordinal) : ordinal_(ordinal) {}

 private:
  void attachThread() const override { checkCuda(cudaSetDevice(ordinal_), "opening the GPU"); }

  size_t freeBytes() const override {
    size_t free = 0;
    size_t total = 0;
    checkCuda(cudaMemGetInfo(&free, &total), "asking for the GPU's free memory");
    return free;
  }

  void* allocate(size_t bytes, Memory where) const override {
    void* memory = nullptr;
    if (where == Memory::kDevice) {
      checkCuda(cudaMalloc(&memory, bytes), format("taking %.1f MB on the GPU", bytes / 1e6).c_str());
    } else {
      checkCuda(cudaMallocHost(&memory, bytes), format("pinning %.1f MB for the GPU", bytes / 1e6).c_str());
    }
    return memory;
  }

  void release(void* memory, Memory where) const override {
    where == Memory::kDevice ? cudaFree(memory) : cudaFreeHost(memory);
  }

  void startCopy(void* to, const void* from, size_t bytes) const override {
    checkCuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, gpuStream()), "copying");
  }

  void fillBytes(void* to, int value, size_t bytes) const override {
    checkCuda(cudaMemsetAsync(to, value, bytes, gpuStream()), "filling memory");
  }

  void synchronize() const override { checkCuda(cudaStreamSynchronize(gpuStream()), "running a kernel"); }

  // A launch that names no stream goes to the default one, which is not ours.
  void runLauncher(const std::function<void()>& launcher) const override {
    launcher();
    checkCuda(cudaDeviceSynchronize(), "running a kernel");
  }

  int ordinal_;
};

// Never launched: asking for its attributes shows whether this build has code for a GPU.
__global__ void architectureProbe() {}

// CUDA versions are numbers such as 12080, for 12.8.
void requireDriver(cudaError_t status) {
  if (status != cudaErrorInsufficientDriver && status != cudaErrorStubLibrary) return;
  int driver = 0;
  if (status == cudaErrorInsufficientDriver) cudaDriverGetVersion(&driver);
  if (driver == 0) throw deviceError("no NVIDIA driver is installed");
  throw deviceError(
      format("the NVIDIA driver supports CUDA %d.%d, but this build needs CUDA %d; update the driver, or "
             "rebuild with an older toolkit",
             driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000));
}

// What the code that runs on this GPU was compiled for.
int requireCode(const GpuInfo& gpu) {
  cudaFuncAttributes code;
  const cudaError_t loaded = cudaFuncGetAttributes(&code, architectureProbe);
  if (loaded == cudaErrorNoKernelImageForDevice || loaded == cudaErrorInvalidDeviceFunction) {
    std::string builtFor;
    for (const int arch : {__CUDA_ARCH_LIST__})
      builtFor += format("%ssm_%d", builtFor.empty() ? "" : ", ", arch / 10);
    throw deviceError(format("this build is for %s, but the %s is sm_%d; rebuild with: make ARCH=sm_%d",
                             builtFor.c_str(), gpu.name.c_str(), gpu.capability, gpu.capability));
  }
  // A driver runs the machine code of any toolkit of its major version, but compiles no newer toolkit's PTX.
  if (loaded == cudaErrorUnsupportedPtxVersion) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    throw deviceError(format(
        "this build has only PTX for the %s, from CUDA %d.%d, which a driver for CUDA %d.%d cannot compile; "
        "update the driver, or rebuild with: make ARCH=sm_%d",
        gpu.name.c_str(), CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10, driver / 1000,
        driver % 1000 / 10, gpu.capability));
  }
  checkCuda(loaded, "loading the kernels");
  return code.ptxVersion;
}

}  // namespace

int gpuCount() {
  int count = 0;
  return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

std::unique_ptr<Backend> openGpu(int ordinal, GpuInfo& gpu) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  requireDriver(status);
  if (status == cudaErrorNoDevice) throw deviceError("the NVIDIA driver sees no GPU");
  checkCuda(status, "looking for a GPU");
  if (ordinal >= count)
    throw deviceError(format("there is no gpu:%d; the last is gpu:%d", ordinal, count - 1));
  checkCuda(cudaSetDevice(ordinal), "opening the GPU");

  cudaDeviceProp card;
  checkCuda(cudaGetDeviceProperties(&card, ordinal), "reading the GPU's properties");
  gpu.name = card.name;
  gpu.capability = 10 * card.major + card.minor;
  if (gpu.capability < 75) {
    throw deviceError(
        format("the %s is sm_%d, and mlp_train needs sm_75 or later", card.name, gpu.capability) +
        (count > 1 ? "; " + setting("device", "gpu:N") + " picks another card" : ""));
  }
  gpu.codeCapability = requireCode(gpu);
  gpu.multiprocessors = card.multiProcessorCount;
  gpu.sharedBytesPerBlock = card.sharedMemPerBlockOptin;
  gpu.cooperative = card.cooperativeLaunch != 0;
  if (card.clusterLaunch != 0) countClusters(gpu);
  return std::make_unique<GpuBackend>(ordinal);
}

}  // namespace mlp
