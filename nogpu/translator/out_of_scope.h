// CUDA's headers, and the parts of CUDA that nogpu does not emulate.
#pragma once

#include <string>

#include "outline.h"

namespace mlp::translator {

// What these declare, nogpu/cuda.h does.
inline bool isRuntimeHeader(const std::string& name) {
  return isOneOf(
      name,
      "cuda.h cuda_runtime.h cuda_runtime_api.h cuda_device_runtime_api.h cuda_fp16.h "
      "device_launch_parameters.h device_functions.h device_atomic_functions.h device_types.h "
      "driver_types.h driver_functions.h builtin_types.h host_defines.h vector_types.h vector_functions.h "
      "math_functions.h channel_descriptor.h texture_types.h cuda_texture_types.h texture_fetch_functions.h "
      "sm_20_atomic_functions.h sm_60_atomic_functions.h sm_61_intrinsics.h crt/host_defines.h");
}

// A program may include one of these, so long as it uses nothing from it.
inline bool isLibraryHeader(const std::string& name) {
  for (const char* start : {"cublas",
                            "cufft",
                            "curand",
                            "cusparse",
                            "cusolver",
                            "cudnn",
                            "nvrtc",
                            "nccl",
                            "npp",
                            "nvml",
                            "thrust/",
                            "cub/",
                            "cutlass/",
                            "cute/",
                            "cuda/",
                            "cuda_gl_",
                            "cuda_egl",
                            "cuda_fp",
                            "cuda_occupancy",
                            "cuda_profiler",
                            "cuda_awbarrier",
                            "nvToolsExt",
                            "cooperative_groups/"}) {
    if (startsWith(name, start)) return true;
  }
  return false;
}

// What a name belongs to, or null. A program may have such a name of its own, so this only explains why it
// did not compile.
inline const char* unemulatedFeature(const std::string& name) {
  constexpr const char* kByStart[][2] = {{"cublas", "cuBLAS"},
                                         {"CUBLAS_", "cuBLAS"},
                                         {"cufft", "cuFFT"},
                                         {"curand", "cuRAND"},
                                         {"cusparse", "cuSPARSE"},
                                         {"cusolver", "cuSOLVER"},
                                         {"cudnn", "cuDNN"},
                                         {"nvrtc", "NVRTC"},
                                         {"nccl", "NCCL"},
                                         {"nvml", "NVML"},
                                         {"Npp", "NPP"},
                                         {"cudaGraphics", "graphics interop"},
                                         {"cudaGraph", "graphs"},
                                         {"cudaStreamBeginCapture", "graphs"},
                                         {"cudaStreamEndCapture", "graphs"},
                                         {"cudaStreamCapture", "graphs"},
                                         {"cudaTexture", "textures"},
                                         {"cudaArray", "textures"},
                                         {"cudaMallocArray", "textures"},
                                         {"cudaChannel", "textures"},
                                         {"cudaCreateChannel", "textures"},
                                         {"cudaResource", "textures"},
                                         {"cudaBindTexture", "textures"},
                                         {"tex1D", "textures"},
                                         {"tex2D", "textures"},
                                         {"tex3D", "textures"},
                                         {"texCubemap", "textures"},
                                         {"cudaSurface", "textures"},
                                         {"surf1D", "textures"},
                                         {"surf2D", "textures"},
                                         {"surf3D", "textures"},
                                         {"cudaIpc", "memory that processes share"},
                                         {"__cluster_dims__", "clusters"},
                                         {"this_cluster", "clusters"}};
  for (const auto& [start, feature] : kByStart) {
    if (startsWith(name, start)) return feature;
  }
  if (name == "thrust") return "Thrust";
  if (name == "cub") return "CUB";
  if (name == "texture") return "textures";
  if (isOneOf(name, "cutlass cute")) return "CUTLASS";
  return isOneOf(name, "cuInit cuDeviceGet CUdevice CUcontext CUmodule CUfunction CUresult CUdeviceptr")
             ? "the driver API"
             : nullptr;
}

// Throws if the compiler's errors are about such a name.
inline void blameUnemulatedFeature(const Tokens& tokens, const std::string& errors) {
  for (int t = 0; t < tokens.size(); ++t) {
    const char* feature = tokens.isName(t) ? unemulatedFeature(tokens[t]) : nullptr;
    if (feature == nullptr) continue;
    for (size_t at = 0; (at = errors.find(tokens.place(t) + ":", at)) != std::string::npos; ++at) {
      if (errors.substr(at, errors.find('\n', at) - at).find(" error") != std::string::npos)
        throw tokens.refusal(t, format("nogpu does not emulate %s (%s)", feature, tokens[t].c_str()));
    }
  }
}

// The first `asm` in device code, or -1. An empty one only steers the optimiser.
inline int findInlinePtx(const Tokens& tokens, const Outline& outline) {
  for (int t = 0; t < tokens.size(); ++t) {
    if (!tokens.is(t, "asm __asm __asm__") || outline.around(t) == nullptr || !outline.around(t)->onDevice)
      continue;
    if (tokens.find(t, t + 3, "\"\"") < 0) return t;
  }
  return -1;
}

}  // namespace mlp::translator
