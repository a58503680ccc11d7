// The host code that the engines share, as one part: each would read the same headers again.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "device_data.cpp"
#include "device_engine.cpp"
#include "step_ops.cpp"
// NOLINTEND(bugprone-suspicious-include)
