// The parts that run the capstone under audit. make compiles each on its own, from this list.
#pragma once

// NOLINTBEGIN(bugprone-suspicious-include)
// clang-format off
#include "course/kernels.cu"
#include "course/capstone.cu"
#include "course/cuda_runtime.cpp"
#include "course/harness.cpp"

#ifdef __CUDACC__
#include "base/device/runtime.cu"
#else
#include "base/device/no_cuda.cpp"
#endif
// clang-format on
// NOLINTEND(bugprone-suspicious-include)
