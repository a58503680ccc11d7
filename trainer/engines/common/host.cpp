// The host code that chooses an engine, that the engines share, and that runs the textbook kernels. It is one
// part, since each would read the same headers again.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "../choose.cpp"
#include "../textbook/engine.cpp"
#include "device_data.cpp"
#include "device_engine.cpp"
#include "step_ops.cpp"
// NOLINTEND(bugprone-suspicious-include)
