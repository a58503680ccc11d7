// Every part of the program. make compiles each on its own; mlp_train.cu, built alone, includes them here.
#pragma once

// NOLINTBEGIN(bugprone-suspicious-include)
// clang-format off

// What the cases need.
#include "src/training/textbook.cu"
#include "nogpu/emulator/launch.cpp"
#include "src/reference/product.cpp"
#include "front/capstone_files.cpp"
#include "front/capstone_run.cpp"
#include "trainer/engines/choose.cpp"
#include "trainer/engines/simd/engine.cpp"
#include "trainer/engines/textbook/engine.cpp"
#include "trainer/engines/common/host.cpp"

// What only the other commands need.
#include "trainer/data/cell_loops.cpp"
#include "trainer/data/load.cpp"
#include "trainer/files/model_file.cpp"
#include "trainer/api/scoring.cpp"
#include "trainer/api/training.cpp"
#include "trainer/cli/commands.cpp"

#ifdef __CUDACC__
#include "base/device/runtime.cu"
#include "trainer/engines/kernels.cu"
#include "trainer/engines/graph/engine.cpp"
#include "trainer/engines/persistent/generic/engine.cpp"
#include "trainer/engines/persistent/generic/kernel.cu"
#include "trainer/engines/persistent/sm90_f16/engine.cu"
#include "trainer/engines/persistent/sm90_f32/engine.cu"
#else
#include "base/device/no_cuda.cpp"
#include "trainer/engines/no_cuda.cpp"
#include "trainer/engines/persistent/no_sm90.cpp"
#endif

// clang-format on
// NOLINTEND(bugprone-suspicious-include)
