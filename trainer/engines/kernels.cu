// The kernels of the graph engine, and those that the engines share, as one part: nvcc takes seconds to start
// on each. It also reads each header three times, so the host's side of these is in .cpp files.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "../device/kernel_times.cu"
#include "common/launchers.cu"
#include "graph/launchers.cu"
#ifdef __CUDACC__
#include "textbook/kernels.cu"  // without nvcc, it is a part of its own
#endif
// NOLINTEND(bugprone-suspicious-include)
