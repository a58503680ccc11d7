// The two float32 kernels for sm_90, as one part: nvcc takes seconds to start on each.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "sm90_f32/engine.cu"
#include "sm90_sweep/engine.cu"
// NOLINTEND(bugprone-suspicious-include)
