// Binds the textbook kernels to the GPU and to the emulator.
//
// `make cases` and `make check` compile this header by itself with MLP_KERNELS_ONLY, taking the kernels
// from any folder, and link it with a program that was compiled once with MLP_HARNESS_ONLY.
#pragma once

// A kernel file is included inside a namespace, where it can include only what has been included before.
// NOLINTBEGIN(modernize-deprecated-headers)
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
// NOLINTEND(modernize-deprecated-headers)

#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "kernel_table.h"

#ifdef MLP_HARNESS_ONLY
#include "../device/emulator/launch.h"
#else
#define MLP_DEVICE_CODE "../ops/textbook.cuh"
#define MLP_INSPECTED
#include "../device/compile_twice.h"
#endif

namespace mlp {

#if defined(MLP_KERNELS_ONLY) || defined(MLP_HARNESS_ONLY)
Kernels<float> linkedKernels(bool onGpu);
#endif

#ifdef MLP_KERNELS_ONLY

Kernels<float> linkedKernels([[maybe_unused]] bool onGpu) {  // NOLINT(misc-definitions-in-headers)
#ifdef __CUDACC__
  if (onGpu) return gpu::textbookTable<float>();
#endif
  return emulated::textbookTable<float>();
}

#else

template <class T>
Kernels<T> textbookKernels(Device& device) {
#ifdef MLP_HARNESS_ONLY
  if constexpr (std::is_same_v<T, float>) return linkedKernels(device.select());
  return {};
#else
  return MLP_ON(device, textbookTable<T>());
#endif
}

#endif

}  // namespace mlp
