// Runs a grid of emulated blocks.
#pragma once

#include <vector>

#include "../device.h"
#include "block.h"

namespace mlp::emulator {

__attribute__((cold, noinline)) inline void failMisaligned(const void* address, size_t bytes) {
  runningBlock->fail(format("a %zu-byte vector at %p is misaligned", bytes, address).c_str());
}

// Blocks are independent, so they spread over the cores.
inline void runApart(const Launch& launch) {
  launchContext.threads->forEach(int(launch.grid.count()), [&](int index) {
    static thread_local Block block;
    block.start(launch, index);
    while (block.advance()) {
    }
  });
}

// Blocks that wait for each other take turns on one core. They can have dynamic shared memory only.
inline void runTogether(const Launch& launch) {
  std::vector<Block> blocks(launch.grid.count());
  for (size_t index = 0; index < blocks.size(); ++index) blocks[index].start(launch, index);
  for (bool busy = true; busy;) {
    busy = false;
    for (Block& block : blocks) busy |= block.advance();
  }
}

template <class Body>
void run(Launch launch, void (*schedule)(const Launch&), const Body& body) {
  launch.closure = &body;
  launch.body = [](const void* closure) { runWithFma(*static_cast<const Body*>(closure)); };
  ++launchContext.launches;
  schedule(launch);
}

template <class Kernel, class... Arguments>
void launch(const Launch& shape, Kernel kernel, Arguments... arguments) {
  run(shape, runApart, [=]() MLP_INLINE_LAMBDA { kernel(arguments...); });
}

}  // namespace mlp::emulator
