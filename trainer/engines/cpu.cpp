// The engines whose inner loops run on the CPU, as one part: each would read the same headers again.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "lbfgs.cpp"
#include "simd/engine.cpp"
// NOLINTEND(bugprone-suspicious-include)
