// All the CUDA that a program may use with no #include, and what its translation needs.
// emulator/pass_syntax.h has the macros that differ between the GPU and the emulator.
#pragma once

#include "base/device/launch.h"
#include "emulator/c_library.h"
#include "emulator/chevrons.h"
#include "emulator/device_queries.h"
#include "emulator/intrinsics.h"

#define MLP_UNWRAP(...) __VA_ARGS__
#define MLP_QUOTE(...) #__VA_ARGS__

// A __device__ variable gets an attribute that is meant for functions, and not every loop can be unrolled.
#if defined(__clang__) && !defined(__CUDACC__)
#pragma clang diagnostic ignored "-Wignored-attributes"
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
