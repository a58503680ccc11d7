// Compiles the file that MLP_DEVICE_CODE names twice: in mlp::gpu by nvcc, and in mlp::emulated as
// plain C++ for the emulator.
//
//   #define MLP_DEVICE_CODE "../ops/example.cuh"
//   #include "compile_twice.h"
//
// That file holds kernels and the functions that launch them (launch_macros.h). It has no include guard,
// and the headers that it needs are included beforehand.
//
// Defining MLP_INSPECTED too puts the file's __shared__ arrays where the emulator can guard them.

#include "base/arithmetic.h"
#include "base/matrix.h"
#include "base/device/launch.h"
#include "nogpu/emulator/intrinsics.h"
#include "launch_macros.h"

#ifdef __CUDACC__
namespace mlp::gpu {
#include MLP_DEVICE_CODE
}
#endif

#pragma push_macro("LAUNCH_NAMED")
#pragma push_macro("MLP_EMULATED")
#pragma push_macro("__global__")
#pragma push_macro("__device__")
#pragma push_macro("__host__")
#pragma push_macro("__shared__")
#pragma push_macro("__forceinline__")
#pragma push_macro("__launch_bounds__")
#pragma push_macro("__align__")
#pragma push_macro("__restrict__")
#include "nogpu/emulator/keywords.h"
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunknown-pragmas"  // #pragma unroll
#ifdef __clang__
#pragma GCC diagnostic ignored "-Wignored-attributes"  // a __device__ variable
#pragma GCC diagnostic ignored "-Wpass-failed"         // a loop that it could not unroll
#endif
namespace mlp::emulated {
#include MLP_DEVICE_CODE
}
#pragma GCC diagnostic pop

#pragma pop_macro("LAUNCH_NAMED")
#pragma pop_macro("MLP_EMULATED")
#pragma pop_macro("__global__")
#pragma pop_macro("__device__")
#pragma pop_macro("__host__")
#pragma pop_macro("__shared__")
#pragma pop_macro("__forceinline__")
#pragma pop_macro("__launch_bounds__")
#pragma pop_macro("__align__")
#pragma pop_macro("__restrict__")

#undef MLP_PASTE
#undef MLP_PADDING
#undef MLP_INSPECTED
#undef MLP_DEVICE_CODE
