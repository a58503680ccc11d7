// A load, a store or an atomic, as the search for races keeps it.
#pragma once

#include <cstdint>

#include "../emulator/events.h"

namespace mlp::emulator {

// A place in the program's code, in half the room of a pointer.
struct Code {
  int32_t offset = 0;

  static Code at(const void* address) {
    return {int32_t(uintptr_t(address) - uintptr_t(&accessesAreReported))};
  }
  const void* address() const {
    return reinterpret_cast<const void*>(uintptr_t(&accessesAreReported) + intptr_t(offset));
  }
  bool operator==(Code other) const { return offset == other.offset; }
};

struct alignas(16) Access {
  enum Trait : uint8_t {
    kVolatile = 1,
    kBlockScope = 2,    // an atomic such as atomicAdd_block
    kAfterFence = 4,    // a store that may be a signal
    kAfterOwnRead = 8,  // a store whose thread had read the place, as in `x += 1` or `if (x == 0) x = 1`
    kOfOwnStore = 16,   // a load of what its thread or its warp has just stored
    kContended = 32,    // an atomic that follows others, which nothing orders before it
  };

  uint32_t block = 0;  // counted from 1, so 0 is no access
  uint32_t tick = 0;   // of that block's clock
  uint16_t thread = 0;
  Event event = Event::kRead;
  uint8_t traits = 0;
  Code code;

  bool has(Trait trait) const { return (traits & trait) != 0; }
  bool isAtomic() const { return event == Event::kAtomic || event == Event::kAtomicAdd; }
};

}  // namespace mlp::emulator
