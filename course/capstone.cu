// Compiles all of mlp_train.cu but its kernels, for the GPU and for the emulator. make writes the files
// in brackets, with splice.awk and `nogpu embed`.

#include <cases_includes.h>

#include "base/error.h"
#include "capstone.h"
#include "nogpu/cuda.h"

namespace mlp::course {
CapstoneSetup openSetup;  // of the Capstone that is open
}

// The file's own main, and what only that calls, are not used. In an unnamed namespace they are not compiled.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-function"
#ifdef __clang__
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#endif

#ifdef __CUDACC__
#pragma nv_diag_suppress declared_but_not_referenced, unrecognized_gcc_pragma
namespace on_gpu::cases {
namespace {
#pragma GCC push_options  // the file lowers the optimisation
#include <cases_gpu.cuh>
#include "bind_capstone.h"
#pragma GCC pop_options
}  // namespace
}  // namespace on_gpu::cases
#endif

#define SHORT_RUNS
namespace emulated::cases {
namespace {

// The emulator searches all memory from cudaMalloc at each launch, in case a launcher keeps it as scratch.
// The file's arrays are searched only where a kernel is given them.
inline constexpr auto cudaMalloc = [](auto** pointer, size_t bytes) {
  void* memory = mlp::course::openSetup.backend->allocate(bytes, mlp::Memory::kDevice);
  *pointer = static_cast<std::remove_pointer_t<decltype(pointer)>>(memory);
  return cudaSuccess;
};
inline constexpr auto cudaFree = [](void* memory) {
  mlp::course::openSetup.backend->release(memory, mlp::Memory::kDevice);
  return cudaSuccess;
};

#pragma GCC push_options  // the file lowers the optimisation
#include <cases_cpu.cuh>
#include "bind_capstone.h"
#pragma GCC pop_options
}  // namespace
}  // namespace emulated::cases
#undef SHORT_RUNS
#pragma GCC diagnostic pop

namespace mlp::course {

std::unique_ptr<Capstone> openCapstone(CapstoneSetup setup) {
  openSetup = std::move(setup);
#ifdef __CUDACC__
  if (openSetup.onGpu) return std::make_unique<on_gpu::cases::Bound>();
#endif
  return std::make_unique<emulated::cases::Bound>();
}

std::vector<std::string> caseNames() {
  std::vector<std::string> names;
  for (const auto& each : emulated::cases::capstone::kCases) names.emplace_back(each.name);
  return names;
}

uint64_t defaultSeed() { return emulated::cases::capstone::kDefaultSeed; }

}  // namespace mlp::course
