// Judges the host's own loads and stores, where they come near memory that CUDA knows.
#pragma once

#include <algorithm>
#include <deque>
#include <string>

#include "../emulator/reach.h"
#include "pending.h"
#include "unwritten.h"

namespace mlp::emulator {

// Call it with the runtime's lock.
class HostWatch {
 public:
  // A copy has brought words that nothing wrote. That is a mistake only if the host goes on to read one.
  void noteUnwrittenCopy(Span span, const Region& source, const Caller& copy) {
    garbage_.push_back({span, source, copy});
    if (garbage_.size() > 16) garbage_.pop_front();
    watchHostAt(span.first, span.end);
  }

  void forgetCopiesTo(Span span) {
    const auto isCovered = [&](const Garbage& some) {
      return span.first <= some.span.first && some.span.end <= span.end;
    };
    garbage_.erase(std::remove_if(garbage_.begin(), garbage_.end(), isCovered), garbage_.end());
  }

  // Throws a mistake.
  void hear(Event event, const char* address, size_t bytes, const void* code, bool isVolatile) {
    const auto access = [&] {
      return (event == Event::kRead ? "the host reads" : "the host writes") + sourceLine(code);
    };
    const std::optional<Region> region = allocations().around(address);
    if (region && region->freedBy != nullptr) throw Failure(access() + " " + describeFreed(*region, address));
    if (region && !region->isOnHost()) {
      throw Failure(access() + " " + describeElement(*region, address, bytes) +
                    ", which is on the device, and crashes on a GPU; use cudaMemcpy, or cudaMallocManaged");
    }
    if (const std::optional<Region> shared = region ? region : findMemory(address);
        shared && shared->isOnHost()) {
      const Use* rival = pending().findRival(*shared, {address, address + bytes},
                                             event == Event::kRead ? Use::kRead : Use::kWrite);
      // The host may poll a flag that a kernel sets, by volatile accesses or by atomics.
      if (rival != nullptr && isVolatile && rival->kind != Use::kRead) {
        timeline().hostWaits(rival->operation.clock);
      } else if (rival != nullptr) {
        throw Failure(format(
            "%s what %s (%s), and has not waited for it; call cudaDeviceSynchronize() or "
            "cudaStreamSynchronize first",
            access().c_str(), rival->text().c_str(), describeElement(*shared, address, bytes).c_str()));
      }
    }
    const Span zone = zoneOf(address);
    bool needsWatching = pending().hasAnyIn(zone);
    if (region && region->space == Space::kManaged && event == Event::kRead && showsUnwritten(*region)) {
      if (isUnwritten(address, bytes) && region->holds(address)) {
        throw Failure(access() + " " + describeElement(*region, address, bytes) +
                      ", which nothing has written; managed memory need not start as zeros");
      }
      needsWatching |= hasGarbageAhead(address, std::min<const char*>(zone.end, region->end()));
    }
    for (const Garbage& some : garbage_) {
      needsWatching |= some.span.first < zone.end && zone.first < some.span.end;
      if (event != Event::kRead || address < some.span.first || address + bytes > some.span.end ||
          !isUnwritten(address, bytes))
        continue;
      throw Failure(format("%s a value that nothing has written: %s brought it from %s", access().c_str(),
                           some.copy.text().c_str(), describeMade(some.source).c_str()));
    }
    if (!needsWatching) hostZones[(uintptr_t(address) >> kHostZoneBits) % std::size(hostZones)] = false;
  }

 private:
  struct Garbage {
    Span span;
    Region source;
    Caller copy;
  };

  static Span zoneOf(const char* address) {
    const char* first = address - uintptr_t(address) % (1 << kHostZoneBits);
    return {first, first + (1 << kHostZoneBits)};
  }

  // The last such word is tried first, or each read would search anew.
  bool hasGarbageAhead(const char* first, const char* end) {
    if (nextGarbage_ < first || nextGarbage_ >= end) nextGarbage_ = first;
    while (nextGarbage_ < end && !isUnwrittenWord(nextGarbage_)) nextGarbage_ += 4;
    return nextGarbage_ < end;
  }

  const char* nextGarbage_ = nullptr;
  std::deque<Garbage> garbage_;
};

inline HostWatch& hostWatch() {
  static auto* only = new HostWatch;
  return *only;
}

}  // namespace mlp::emulator
