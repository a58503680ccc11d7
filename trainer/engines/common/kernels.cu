// The small kernels that the engines share, as one part: nvcc takes seconds to start on each.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "../../device/kernel_times.cu"
#include "device_data.cu"
#include "step_ops.cu"
// NOLINTEND(bugprone-suspicious-include)
