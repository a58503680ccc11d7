// The host's side of the tuned kernels, as one part: each would read the same headers again.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "graph/engine.cpp"
#include "inference_stream.cpp"
#include "persistent/generic/engine.cpp"
// NOLINTEND(bugprone-suspicious-include)
