// All that calls the CUDA runtime, as one part: nvcc takes seconds to start on each.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "clusters.cu"
#include "gpu.cu"
// NOLINTEND(bugprone-suspicious-include)
