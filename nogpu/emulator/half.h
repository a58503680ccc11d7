// __half and __half2.
#pragma once

#include "narrow_floats.h"

namespace emulated {

using __half = emulator::Narrow<10>;
using __half2 = emulator::NarrowPair<__half>;
using half = __half;
using half2 = __half2;

MLP_NARROW_FUNCTIONS(__half, __half2, half, half2)

}  // namespace emulated
