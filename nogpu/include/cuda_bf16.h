// __nv_bfloat16 and __nv_bfloat162.
#pragma once

#include "../emulator/narrow_floats.h"

namespace emulated {

using __nv_bfloat16 = emulator::Narrow<7>;
using __nv_bfloat162 = emulator::NarrowPair<__nv_bfloat16>;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

MLP_NARROW_FUNCTIONS(__nv_bfloat16, __nv_bfloat162, bfloat16, bfloat162)

}  // namespace emulated
