// An emulated thread, what it may be waiting for, and how a warp's lanes meet.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "calls.h"
#include "fiber.h"

namespace mlp::emulator {

inline std::string text(Dim3 index) { return format("(%u, %u, %u)", index.x, index.y, index.z); }

struct Thread {
  enum State : uint8_t { kRunnable, kAtBarrier, kInWarpCall, kPaused, kExited };
  Context context;
  Dim3 index;
  State state = kRunnable;
  uint8_t barrier = 0;  // which one it waits at
  int line = 0;         // and where in the source
  uint16_t passed = 0;  // the barriers that count it, though it did not wait, and that have yet to open
  // A shuffle or a vote: what it offers and asks for, and then what it gets.
  uint32_t mask = 0;
  int source = 0;
  uint64_t value = 0;
  WarpResult result{};
};

// What few kernels need of a thread.
struct ThreadExtras {
  struct Copy {
    void* to;
    size_t bytes;
    int batch;
    char values[16];
  };
  std::vector<Copy> copies;  // asynchronous ones, in flight
  int batches = 0;           // that have been committed
  const void* offered = nullptr;
  int64_t clock = 0;
  uint64_t stateAtLastSpin = 0;
};

struct Warp {
  Thread* lanes;
  int size;

  // Ends the call that `caller` waits in, if each lane in its mask has made it or has exited. Returns
  // the lanes that go on. One that reads an absent lane gets `filling`, and is shown to `onMiss`.
  template <class OnMiss>
  uint32_t finishCall(const Thread& caller, uint8_t filling, OnMiss onMiss) const {
    uint32_t present = 0;
    uint32_t votes = 0;
    for (int lane = 0; lane < size; ++lane) {
      const Thread& thread = lanes[lane];
      const bool arrived = thread.state == Thread::kInWarpCall && thread.mask == caller.mask;
      if (arrived && (caller.mask != 0 || thread.line == caller.line)) {
        present |= 1U << lane;
        votes |= uint32_t(thread.value != 0) << lane;
      } else if ((caller.mask >> lane & 1) != 0 && thread.state != Thread::kExited) {
        return 0;
      }
    }
    for (int lane = 0; lane < size; ++lane) {
      if ((present >> lane & 1) == 0) continue;
      Thread& thread = lanes[lane];
      const bool found = (present >> thread.source & 1) != 0;
      if (!found) onMiss(thread);
      thread.result = {found ? lanes[thread.source].value : filling * 0x0101010101010101ULL, votes, present};
      thread.state = Thread::kRunnable;
    }
    return present;
  }
};

// Among threads of which none can run: one that waits, and one that it waits for.
inline std::pair<const Thread*, const Thread*> findDeadlock(const std::vector<Thread>& threads) {
  const auto find = [&](auto wanted) { return std::find_if(threads.begin(), threads.end(), wanted); };
  auto waiting = find([](const Thread& thread) { return thread.state == Thread::kInWarpCall; });
  if (waiting == threads.end())
    waiting = find([](const Thread& thread) { return thread.state != Thread::kExited; });
  const auto absent = find([&](const Thread& thread) {
    if (waiting->state == Thread::kAtBarrier)
      return thread.state != Thread::kExited &&
             (thread.state != Thread::kAtBarrier || thread.barrier != waiting->barrier);
    const ptrdiff_t number = &thread - threads.data();
    return number / kWarpSize == (waiting - threads.begin()) / kWarpSize &&
           (waiting->mask >> number % kWarpSize & 1) != 0 && thread.state != Thread::kExited &&
           (thread.state != Thread::kInWarpCall || thread.mask != waiting->mask);
  });
  return {&*waiting, absent != threads.end() ? &*absent : &*waiting};
}

inline std::string explainWait(const Thread& waiting, const Thread& absent) {
  const auto place = [](const Thread& thread) {
    return thread.state == Thread::kInWarpCall
               ? format("in the warp call on line %d, with mask 0x%08x", thread.line, thread.mask)
               : format("at the barrier on line %d", thread.line);
  };
  const char* rule = waiting.state == Thread::kInWarpCall
                         ? "every lane in the mask must make the call"
                         : "every thread that has not returned must reach the same barrier";
  return format("waits %s, but thread %s waits %s; %s", place(waiting).c_str(), text(absent.index).c_str(),
                place(absent).c_str(), rule);
}

}  // namespace mlp::emulator
