// The emulator and its CUDA runtime as one part, so that the compiler reads their headers once.

// NOLINTBEGIN(bugprone-suspicious-include)
#include "nogpu/emulator/launch.cpp"
#include "nogpu/runtime/copies.cpp"
#include "nogpu/runtime/device.cpp"
#include "nogpu/runtime/kernels.cpp"
#include "nogpu/runtime/memory.cpp"
#include "nogpu/runtime/streams.cpp"
// NOLINTEND(bugprone-suspicious-include)
