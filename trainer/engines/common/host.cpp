// The host code that the engines share, and the textbook engine's, as one part: each would read the same
// headers again.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "../textbook/engine.cpp"
#include "device_data.cpp"
#include "device_engine.cpp"
#include "step_ops.cpp"
// NOLINTEND(bugprone-suspicious-include)
