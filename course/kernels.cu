// Compiles the capstone's kernels for the GPU and for the emulator. It is all that an edit of theirs
// rebuilds. make writes the two files in brackets, with splice.awk and nogpu/translate.awk.

#include <kernels_includes.h>

#include "base/error.h"
#include "kernels.h"
#include "nogpu/cuda.h"

#ifdef __CUDACC__
namespace on_gpu {
namespace program {

// On a GPU too, the audits must know of memory that a launcher never frees. These are objects, for the reason
// that nogpu/emulator/runtime.h gives.
inline constexpr auto cudaMalloc = [](auto** pointer, size_t bytes) {
  mlp::countScratch(1);
  return ::cudaMalloc(pointer, bytes);
};
inline constexpr auto cudaMallocAsync = [](auto** pointer, size_t bytes, cudaStream_t stream) {
  mlp::countScratch(1);
  return ::cudaMallocAsync(pointer, bytes, stream);
};
inline constexpr auto cudaFree = [](void* memory) {
  mlp::countScratch(memory != nullptr ? -1 : 0);
  return ::cudaFree(memory);
};
inline constexpr auto cudaFreeAsync = [](void* memory, cudaStream_t stream) {
  mlp::countScratch(memory != nullptr ? -1 : 0);
  return ::cudaFreeAsync(memory, stream);
};

#include <kernels.cuh>
}  // namespace program
#include "bind_kernels.h"
}  // namespace on_gpu
#endif

#define MLP_INSPECTED
#include "nogpu/emulator/begin_keywords.h"
namespace emulated {
namespace program {
#include <kernels.cuh>
}
#include "bind_kernels.h"
}  // namespace emulated
#include "nogpu/emulator/end_keywords.h"

namespace mlp::course {

Kernels learnersKernels([[maybe_unused]] bool onGpu) {
#ifdef __CUDACC__
  if (onGpu) return on_gpu::binding::table();
#endif
  return emulated::binding::table();
}

std::string placeOf(const std::string& section) {
  for (const auto& [name, place] : emulated::program::kPlacesOfSections) {
    if (name == section) return place;
  }
  return section;
}

}  // namespace mlp::course
