// All the CUDA that a program may use with no #include, and what its translation needs.
#pragma once

#include "base/device/launch.h"
#include "emulator/c_library.h"
#include "emulator/chevrons.h"
#include "emulator/heap.h"
#include "emulator/intrinsics.h"
#include "emulator/variables.h"
#include "runtime/api.h"

#define MLP_QUOTE(...) #__VA_ARGS__

// A __device__ variable gets an attribute that is meant for functions, and not every loop can be unrolled.
#if defined(__clang__) && !defined(__CUDACC__)
#pragma clang diagnostic ignored "-Wignored-attributes"
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
