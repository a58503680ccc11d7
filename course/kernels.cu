// Compiles the capstone's kernels for the GPU and for the emulator. It is all that an edit of theirs
// rebuilds. make writes the files in brackets, with splice.awk and `nogpu embed`.

#include <kernels_includes.h>

#include "base/error.h"
#include "kernels.h"
#include "nogpu/cuda.h"

#ifdef __CUDACC__
namespace on_gpu::program {

// On a GPU too, the audits must know of memory that a launcher never frees. These are objects, because a
// call to an object is not looked up again in the namespaces of its arguments, where it would find CUDA's
// too.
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

#include <kernels_gpu.cuh>
#include "bind_kernels.h"
}  // namespace on_gpu::program
#endif

namespace emulated::program {
#include <kernels_cpu.cuh>
#include "bind_kernels.h"
}  // namespace emulated::program

namespace mlp::course {

Kernels learnersKernels([[maybe_unused]] bool onGpu) {
#ifdef __CUDACC__
  if (onGpu) return on_gpu::program::mlp_binding::table();
#endif
  return emulated::program::mlp_binding::table();
}

std::string placeOf(const std::string& section) { return emulated::program::mlp_binding::placeOf(section); }

}  // namespace mlp::course
