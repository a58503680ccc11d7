// Asynchronous copies from global to shared memory. One lands when it is waited for, and no sooner.
#pragma once

#include "../emulator/calls.h"

namespace emulated {

// The last `zeros` bytes are not read, but filled with zeros.
MLP_INLINE void __pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
  emulator::startAsyncCopy(to, from, bytes, zeros);
}
MLP_INLINE void __pipeline_commit() { emulator::commitAsyncCopies(); }
MLP_INLINE void __pipeline_wait_prior(size_t batchesLeft) { emulator::waitForAsyncCopies(int(batchesLeft)); }

}  // namespace emulated
