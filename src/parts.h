// Every part of the program. make compiles each on its own; mlp_train.cu, built alone, includes them here.
#pragma once

// NOLINTBEGIN(bugprone-suspicious-include)
// clang-format off

// What the cases need.
#include "training/textbook.cu"
#include "device/emulator/launch.cpp"
#include "reference/product.cpp"
#include "data/capstone_files.cpp"
#include "cli/capstone_run.cpp"
#include "engines/choose.cpp"
#include "engines/simd/engine.cpp"
#include "engines/textbook/engine.cpp"
#include "engines/common/kernels.cu"

// What only the other commands need.
#include "data/cell_loops.cpp"
#include "data/load.cpp"
#include "files/model_file.cpp"
#include "api/scoring.cpp"
#include "api/training.cpp"
#include "cli/commands.cpp"

#ifdef __CUDACC__
#include "device/cuda/runtime.cu"
#include "engines/graph/engine.cu"
#include "engines/persistent/generic/engine.cu"
#include "engines/persistent/sm90_f16/engine.cu"
#include "engines/persistent/sm90_f32/engine.cu"
#else
#include "device/no_cuda.cpp"
#include "engines/no_cuda.cpp"
#include "engines/persistent/no_sm90.cpp"
#endif

// clang-format on
// NOLINTEND(bugprone-suspicious-include)
