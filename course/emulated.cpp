// The capstone's cases and the emulator as one part, for `make check`. The compiler so reads their
// headers once, and a first verdict comes sooner.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "base/device/no_cuda.cpp"
#include "nogpu/emulator/launch.cpp"
#include "capstone.cu"
// NOLINTEND(bugprone-suspicious-include)
