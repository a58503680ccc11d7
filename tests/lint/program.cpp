// An ordinary CUDA program as C++, for clang-tidy. `nogpu embed` writes the two files in brackets.

#include <program_includes.h>

#include "nogpu/cuda.h"

namespace emulated::program {
#include <program_cpu.cuh>
}
