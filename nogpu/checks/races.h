// Two accesses of one launch that nothing orders, and how a report puts that.
#pragma once

#include <string>

#include "../emulator/thread.h"
#include "ordering.h"
#include "reports.h"

namespace mlp::emulator {

inline std::string whoMade(const Launch& launch, const Access& access) {
  return format("kernel %s, block %s, thread %s", launch.kernel,
                text(launch.grid.at(access.block - 1)).c_str(), text(launch.block.at(access.thread)).c_str());
}

struct Race {
  // What the two threads seem to have meant.
  enum Intent : uint8_t { kUnknown, kBothUpdate, kHandover, kHandoverInBlock };

  Access now;
  Access earlier;
  Region region;
  const char* place;
  size_t bytes;
  Intent intent = kUnknown;

  bool isShared() const { return region.space == Space::kShared; }
  bool areBothStores() const { return now.event == Event::kWrite && earlier.event == Event::kWrite; }
  bool areBothVolatile() const { return now.has(Access::kVolatile) && earlier.has(Access::kVolatile); }
  bool hasAtomic() const { return now.isAtomic() || earlier.isAtomic(); }
  const Access& read() const { return now.event == Event::kRead ? now : earlier; }

  std::string facts(const Launch& launch) const {
    const std::string block =
        earlier.block != now.block ? "block " + text(launch.grid.at(earlier.block - 1)) + ", " : "";
    const bool adds = now.event == Event::kAtomicAdd;
    const char* does = now.event == Event::kRead ? "reads" : adds ? "adds" : "writes";
    return format("%s: %s%s%s what %sthread %s %s%s with no barrier between them (%s)",
                  whoMade(launch, now).c_str(), does, sourceLine(now.code.address()).c_str(),
                  adds ? " to" : "", block.c_str(), text(launch.block.at(earlier.thread)).c_str(),
                  earlier.event == Event::kRead ? "read" : "wrote",
                  sourceLine(earlier.code.address()).c_str(), describeElement(region, place, bytes).c_str());
  }

  const char* advice() const {
    if (intent == kBothUpdate) {
      return "both update it, so one update can be lost. If both should add to it, use atomicAdd; if it is "
             "one thread's, check the index, its type and its stride";
    }
    if (intent == kHandoverInBlock)
      return "__threadfence_block() counts only within its block; use __threadfence()";
    if (intent == kHandover)
      return "every store must come before the ticket, with a __threadfence() and a __syncthreads() between";
    if (now.isAtomic() && earlier.isAtomic() && now.event == earlier.event)
      return "an atomic that ends in _block is atomic only within its block";
    if (earlier.block != now.block)
      return "blocks run in any order, so give each its own outputs, or use two launches";
    if (areBothStores() && (now.code == earlier.code || !isShared())) return "each output needs one owner";
    if (areBothVolatile() && now.thread / kWarpSize == earlier.thread / kWarpSize)
      return "since Volta a warp's lanes need not run together, so a __syncwarp() or a __syncthreads() is "
             "missing";
    return "a __syncthreads() is missing";
  }

  Failure asMistake(const Launch& launch) const { return Failure(facts(launch) + "; " + advice()); }

  // For a race that cannot change the result.
  void warn(const Launch& launch, const char* why) const {
    warnOfRace(now.code.address(), earlier.code.address(), [&] { return facts(launch) + "; " + why; });
  }
};

}  // namespace mlp::emulator
