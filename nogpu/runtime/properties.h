// What the emulated card says of itself. The figures are an H100's. The fields that CUDA 13 dropped are here
// too, since most courses still print them.
#pragma once

#include <cstddef>

// For each attribute: its name and number, its field of cudaDeviceProp, and its value.
#define MLP_DEVICE_ATTRIBUTES(X)                                                            \
  X(MaxThreadsPerBlock, 1, maxThreadsPerBlock, 1024)                                        \
  X(MaxBlockDimX, 2, maxThreadsDim[0], 1024)                                                \
  X(MaxBlockDimY, 3, maxThreadsDim[1], 1024)                                                \
  X(MaxBlockDimZ, 4, maxThreadsDim[2], 64)                                                  \
  X(MaxGridDimX, 5, maxGridSize[0], 2147483647)                                             \
  X(MaxGridDimY, 6, maxGridSize[1], 65535)                                                  \
  X(MaxGridDimZ, 7, maxGridSize[2], 65535)                                                  \
  X(MaxSharedMemoryPerBlock, 8, sharedMemPerBlock, kUsualSharedBytes)                       \
  X(TotalConstantMemory, 9, totalConstMem, 65536)                                           \
  X(WarpSize, 10, warpSize, kWarpSize)                                                      \
  X(MaxPitch, 11, memPitch, 2147483647)                                                     \
  X(MaxRegistersPerBlock, 12, regsPerBlock, 65536)                                          \
  X(ClockRate, 13, clockRate, 1980000)                                                      \
  X(TextureAlignment, 14, textureAlignment, 512)                                            \
  X(GpuOverlap, 15, deviceOverlap, 1)                                                       \
  X(MultiProcessorCount, 16, multiProcessorCount, kMultiprocessors)                         \
  X(KernelExecTimeout, 17, kernelExecTimeoutEnabled, 0)                                     \
  X(Integrated, 18, integrated, 0)                                                          \
  X(CanMapHostMemory, 19, canMapHostMemory, 1)                                              \
  X(ComputeMode, 20, computeMode, 0)                                                        \
  X(MaxTexture1DWidth, 21, maxTexture1D, 131072)                                            \
  X(MaxTexture2DWidth, 22, maxTexture2D[0], 131072)                                         \
  X(MaxTexture2DHeight, 23, maxTexture2D[1], 65536)                                         \
  X(MaxTexture3DWidth, 24, maxTexture3D[0], 16384)                                          \
  X(MaxTexture3DHeight, 25, maxTexture3D[1], 16384)                                         \
  X(MaxTexture3DDepth, 26, maxTexture3D[2], 16384)                                          \
  X(MaxTexture2DLayeredWidth, 27, maxTexture2DLayered[0], 32768)                            \
  X(MaxTexture2DLayeredHeight, 28, maxTexture2DLayered[1], 32768)                           \
  X(MaxTexture2DLayeredLayers, 29, maxTexture2DLayered[2], 2048)                            \
  X(SurfaceAlignment, 30, surfaceAlignment, 512)                                            \
  X(ConcurrentKernels, 31, concurrentKernels, 1)                                            \
  X(EccEnabled, 32, ECCEnabled, 1)                                                          \
  X(PciBusId, 33, pciBusID, 0)                                                              \
  X(PciDeviceId, 34, pciDeviceID, 0)                                                        \
  X(TccDriver, 35, tccDriver, 0)                                                            \
  X(MemoryClockRate, 36, memoryClockRate, 2619000)                                          \
  X(GlobalMemoryBusWidth, 37, memoryBusWidth, 5120)                                         \
  X(L2CacheSize, 38, l2CacheSize, 52428800)                                                 \
  X(MaxThreadsPerMultiProcessor, 39, maxThreadsPerMultiProcessor, 2048)                     \
  X(AsyncEngineCount, 40, asyncEngineCount, 3)                                              \
  X(UnifiedAddressing, 41, unifiedAddressing, 1)                                            \
  X(MaxTexture1DLayeredWidth, 42, maxTexture1DLayered[0], 32768)                            \
  X(MaxTexture1DLayeredLayers, 43, maxTexture1DLayered[1], 2048)                            \
  X(MaxTexture2DGatherWidth, 45, maxTexture2DGather[0], 32768)                              \
  X(MaxTexture2DGatherHeight, 46, maxTexture2DGather[1], 32768)                             \
  X(MaxTexture3DWidthAlt, 47, maxTexture3DAlt[0], 8192)                                     \
  X(MaxTexture3DHeightAlt, 48, maxTexture3DAlt[1], 8192)                                    \
  X(MaxTexture3DDepthAlt, 49, maxTexture3DAlt[2], 32768)                                    \
  X(PciDomainId, 50, pciDomainID, 0)                                                        \
  X(TexturePitchAlignment, 51, texturePitchAlignment, 32)                                   \
  X(MaxTextureCubemapWidth, 52, maxTextureCubemap, 32768)                                   \
  X(MaxTextureCubemapLayeredWidth, 53, maxTextureCubemapLayered[0], 32768)                  \
  X(MaxTextureCubemapLayeredLayers, 54, maxTextureCubemapLayered[1], 2046)                  \
  X(MaxSurface1DWidth, 55, maxSurface1D, 32768)                                             \
  X(MaxSurface2DWidth, 56, maxSurface2D[0], 131072)                                         \
  X(MaxSurface2DHeight, 57, maxSurface2D[1], 65536)                                         \
  X(MaxSurface3DWidth, 58, maxSurface3D[0], 16384)                                          \
  X(MaxSurface3DHeight, 59, maxSurface3D[1], 16384)                                         \
  X(MaxSurface3DDepth, 60, maxSurface3D[2], 16384)                                          \
  X(MaxSurface1DLayeredWidth, 61, maxSurface1DLayered[0], 32768)                            \
  X(MaxSurface1DLayeredLayers, 62, maxSurface1DLayered[1], 2048)                            \
  X(MaxSurface2DLayeredWidth, 63, maxSurface2DLayered[0], 32768)                            \
  X(MaxSurface2DLayeredHeight, 64, maxSurface2DLayered[1], 32768)                           \
  X(MaxSurface2DLayeredLayers, 65, maxSurface2DLayered[2], 2048)                            \
  X(MaxSurfaceCubemapWidth, 66, maxSurfaceCubemap, 32768)                                   \
  X(MaxSurfaceCubemapLayeredWidth, 67, maxSurfaceCubemapLayered[0], 32768)                  \
  X(MaxSurfaceCubemapLayeredLayers, 68, maxSurfaceCubemapLayered[1], 2046)                  \
  X(MaxTexture1DLinearWidth, 69, maxTexture1DLinear, 268435456)                             \
  X(MaxTexture2DLinearWidth, 70, maxTexture2DLinear[0], 131072)                             \
  X(MaxTexture2DLinearHeight, 71, maxTexture2DLinear[1], 65000)                             \
  X(MaxTexture2DLinearPitch, 72, maxTexture2DLinear[2], 2097120)                            \
  X(MaxTexture2DMipmappedWidth, 73, maxTexture2DMipmap[0], 32768)                           \
  X(MaxTexture2DMipmappedHeight, 74, maxTexture2DMipmap[1], 32768)                          \
  X(ComputeCapabilityMajor, 75, major, 9)                                                   \
  X(ComputeCapabilityMinor, 76, minor, 0)                                                   \
  X(MaxTexture1DMipmappedWidth, 77, maxTexture1DMipmap, 32768)                              \
  X(StreamPrioritiesSupported, 78, streamPrioritiesSupported, 1)                            \
  X(GlobalL1CacheSupported, 79, globalL1CacheSupported, 1)                                  \
  X(LocalL1CacheSupported, 80, localL1CacheSupported, 1)                                    \
  X(MaxSharedMemoryPerMultiprocessor, 81, sharedMemPerMultiprocessor, 233472)               \
  X(MaxRegistersPerMultiprocessor, 82, regsPerMultiprocessor, 65536)                        \
  X(ManagedMemory, 83, managedMemory, 1)                                                    \
  X(IsMultiGpuBoard, 84, isMultiGpuBoard, 0)                                                \
  X(MultiGpuBoardGroupID, 85, multiGpuBoardGroupID, 0)                                      \
  X(HostNativeAtomicSupported, 86, hostNativeAtomicSupported, 0)                            \
  X(SingleToDoublePrecisionPerfRatio, 87, singleToDoublePrecisionPerfRatio, 2)              \
  X(PageableMemoryAccess, 88, pageableMemoryAccess, 0)                                      \
  X(ConcurrentManagedAccess, 89, concurrentManagedAccess, 1)                                \
  X(ComputePreemptionSupported, 90, computePreemptionSupported, 1)                          \
  X(CanUseHostPointerForRegisteredMem, 91, canUseHostPointerForRegisteredMem, 1)            \
  X(CooperativeLaunch, 95, cooperativeLaunch, 1)                                            \
  X(CooperativeMultiDeviceLaunch, 96, cooperativeMultiDeviceLaunch, 0)                      \
  X(MaxSharedMemoryPerBlockOptin, 97, sharedMemPerBlockOptin, kMostSharedBytes)             \
  X(HostRegisterSupported, 99, hostRegisterSupported, 1)                                    \
  X(PageableMemoryAccessUsesHostPageTables, 100, pageableMemoryAccessUsesHostPageTables, 0) \
  X(DirectManagedMemAccessFromHost, 101, directManagedMemAccessFromHost, 0)                 \
  X(MaxBlocksPerMultiprocessor, 106, maxBlocksPerMultiProcessor, 32)                        \
  X(MaxPersistingL2CacheSize, 108, persistingL2CacheMaxSize, 32768000)                      \
  X(MaxAccessPolicyWindowSize, 109, accessPolicyMaxWindowSize, 134217728)                   \
  X(ReservedSharedMemoryPerBlock, 111, reservedSharedMemPerBlock, 1024)                     \
  X(HostRegisterReadOnlySupported, 113, hostRegisterReadOnlySupported, 1)                   \
  X(MemoryPoolsSupported, 115, memoryPoolsSupported, 1)                                     \
  X(MemoryPoolSupportedHandleTypes, 119, memoryPoolSupportedHandleTypes, 0)                 \
  X(ClusterLaunch, 120, clusterLaunch, 0)                                                   \
  X(IpcEventSupport, 125, ipcEventSupported, 0)

namespace emulated {

#define MLP_ENUMERATOR(name, number, field, value) cudaDevAttr##name = number,
enum cudaDeviceAttr : int { MLP_DEVICE_ATTRIBUTES(MLP_ENUMERATOR) };  // NOLINT(performance-enum-size)
#undef MLP_ENUMERATOR

struct cudaUUID_t {
  char bytes[16];
};

struct cudaDeviceProp {
  char name[256];
  cudaUUID_t uuid;
  size_t totalGlobalMem, sharedMemPerBlock, totalConstMem, memPitch, textureAlignment, surfaceAlignment;
  size_t texturePitchAlignment, sharedMemPerMultiprocessor, sharedMemPerBlockOptin;
  size_t reservedSharedMemPerBlock;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], warpSize, regsPerBlock, clockRate;
  int deviceOverlap, multiProcessorCount, kernelExecTimeoutEnabled, integrated, canMapHostMemory;
  int computeMode, maxTexture1D, maxTexture2D[2], maxTexture3D[3], maxTexture2DLayered[3];
  int concurrentKernels, ECCEnabled, pciBusID, pciDeviceID, tccDriver, memoryClockRate, memoryBusWidth;
  int l2CacheSize, maxThreadsPerMultiProcessor, asyncEngineCount, unifiedAddressing;
  int maxTexture1DLayered[2], maxTexture2DGather[2], maxTexture3DAlt[3], pciDomainID;
  int maxTextureCubemap, maxTextureCubemapLayered[2], maxSurface1D, maxSurface2D[2], maxSurface3D[3];
  int maxSurface1DLayered[2], maxSurface2DLayered[3], maxSurfaceCubemap, maxSurfaceCubemapLayered[2];
  int maxTexture1DLinear, maxTexture2DLinear[3], maxTexture2DMipmap[2], major, minor;
  int maxTexture1DMipmap, streamPrioritiesSupported, globalL1CacheSupported, localL1CacheSupported;
  int regsPerMultiprocessor, managedMemory, isMultiGpuBoard, multiGpuBoardGroupID;
  int hostNativeAtomicSupported, singleToDoublePrecisionPerfRatio, pageableMemoryAccess;
  int concurrentManagedAccess, computePreemptionSupported, canUseHostPointerForRegisteredMem;
  int cooperativeLaunch, cooperativeMultiDeviceLaunch, hostRegisterSupported;
  int pageableMemoryAccessUsesHostPageTables, directManagedMemAccessFromHost;
  int maxBlocksPerMultiProcessor, persistingL2CacheMaxSize, accessPolicyMaxWindowSize;
  int hostRegisterReadOnlySupported, memoryPoolsSupported, memoryPoolSupportedHandleTypes;
  int clusterLaunch, ipcEventSupported;
};

}  // namespace emulated
