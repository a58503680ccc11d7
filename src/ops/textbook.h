// Binds the textbook kernels to the GPU and to the emulator.
#pragma once

#include <type_traits>

#include "kernel_table.h"

#define MLP_DEVICE_CODE "../ops/textbook.cuh"
#include "../device/compile_twice.h"

namespace mlp {

template <class T>
Kernels<T> textbookKernels(Device& device) {
  return MLP_ON(device, textbookTable<T>());
}

}  // namespace mlp
