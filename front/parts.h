// Every part of the full program. make compiles each on its own, from this list; `make single` joins them.
#pragma once

#include "course/parts.h"

// NOLINTBEGIN(bugprone-suspicious-include)
// clang-format off
#include "front/main.cpp"
#include "trainer/engines/cpu.cpp"
#include "trainer/engines/common/host.cpp"
#include "trainer/data/cell_loops.cpp"
#include "trainer/data/load.cpp"
#include "trainer/api/scoring.cpp"
#include "trainer/api/training.cpp"

#ifdef __CUDACC__
#include "trainer/engines/kernels.cu"
#include "trainer/engines/tuned.cpp"
#include "trainer/engines/persistent/generic/kernel.cu"
#include "trainer/engines/persistent/sm90_f16/engine.cu"
#include "trainer/engines/persistent/sm90_float32.cu"
#else
#include "trainer/engines/textbook/kernels.cu"
#include "trainer/engines/no_cuda.cpp"
#include "trainer/engines/persistent/no_sm90.cpp"
#endif

// clang-format on
// NOLINTEND(bugprone-suspicious-include)
