// The memory that work in streams has used, for as long as a GPU might still be at that work. Whatever else
// uses it meanwhile, in another stream or on the host, races with it.
#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "timeline.h"

namespace mlp::emulator {

struct Span {
  const char* first;
  const char* end;
  size_t bytes() const { return size_t(end - first); }
};
using Spans = std::vector<Span>;  // in order, and apart

inline void append(Spans& spans, Span next) {
  if (spans.empty() || spans.back().end != next.first) return spans.push_back(next);
  spans.back().end = next.end;
}

// Shows `visit` each part that the two have in common, until it returns true. Returns whether it did.
template <class Visit>
bool anyOverlap(const Spans& some, const Spans& others, Visit visit) {
  if (some.size() > others.size()) return anyOverlap(others, some, visit);
  auto other = others.begin();
  for (const Span& span : some) {
    other = std::partition_point(other, others.end(), [&](const Span& one) { return one.end <= span.first; });
    for (auto each = other; each != others.end() && each->first < span.end; ++each) {
      if (visit(Span{std::max(span.first, each->first), std::min(span.end, each->end)})) return true;
    }
  }
  return false;
}

// What one copy, or one instruction of a kernel, does to one region.
struct Use {
  enum Kind : uint8_t { kRead, kWrite, kSignal, kFree };  // a signal is an atomic or a volatile access

  Kind kind;
  Spans spans;
  const void* code = nullptr;  // in a kernel
  Operation operation{};

  bool conflictsWith(Kind other) const { return kind != other || kind == kWrite; }

  std::string text() const {
    const char* does = kind == kRead ? "reads" : kind == kFree ? "frees" : "writes";
    if (code == nullptr)
      return format("%s in %s %s", operation.caller.text().c_str(), operation.streamName().c_str(), does);
    return format("kernel %s, launched%s in %s, %s%s", operation.caller.kernel,
                  operation.caller.place().c_str(), operation.streamName().c_str(), does,
                  sourceLine(code).c_str());
  }
  const void* place() const { return code != nullptr ? code : operation.caller.code; }
};

// From now on host_watch.h hears of the host's accesses there.
inline void watchHostAt(const char* first, const char* end) {
  for (uintptr_t zone = uintptr_t(first) >> kHostZoneBits; zone <= uintptr_t(end - 1) >> kHostZoneBits;
       ++zone)
    hostZones[zone % std::size(hostZones)] = true;
}

// Call it with the runtime's lock.
class Pending {
 public:
  // `changes` tells whether the operation gives those bytes other values than they had. Throws if it races.
  void add(const Operation& operation, const Region& region, Use use,
           const std::function<bool(Span)>& changes) {
    use.operation = operation;
    std::deque<Use>& uses = usesOf(region);
    for (const Use& earlier : uses) {
      if (!earlier.conflictsWith(use.kind) || earlier.operation.isDoneBy(operation.clock)) continue;
      const bool areStores = use.kind == Use::kWrite && earlier.kind == Use::kWrite;
      std::optional<Span> common;
      const bool matters = anyOverlap(use.spans, earlier.spans, [&](Span span) {
        common = span;
        return !areStores || changes(span);
      });
      const auto facts = [&] {
        return format("%s what %s (%s), and nothing orders the two streams", use.text().c_str(),
                      earlier.text().c_str(), describeElement(region, common->first, 4).c_str());
      };
      if (matters)
        throw Failure(facts() + "; record an event in the one, and call cudaStreamWaitEvent in the other");
      if (common)
        warnOfRace(use.place(), earlier.place(), [&] { return facts() + "; both store the same values"; });
    }
    if (region.isOnHost()) watchHostAt(region.first, region.end());
    uses.push_back(std::move(use));
    if (uses.size() > kMostUses) uses.pop_front();
  }

  void forget(const Region& region) { regions_.erase(region.first); }

  // The use that an access by the host would race with, if any.
  const Use* findRival(const Region& region, Span span, Use::Kind kind) {
    const Spans spans{span};
    const std::deque<Use>& uses = usesOf(region);
    for (auto use = uses.rbegin(); use != uses.rend(); ++use) {
      if (use->operation.isDoneBy(timeline().host()) || (kind == Use::kRead && use->kind == Use::kRead))
        continue;
      if (anyOverlap(spans, use->spans, [](Span) { return true; })) return &*use;
    }
    return nullptr;
  }

  bool hasAnyIn(Span span) {
    for (auto each = regions_.lower_bound(span.end);
         each != regions_.begin() && (--each)->second.end > span.first;) {
      if (!dropFinished(each->second.uses).empty()) return true;
    }
    return false;
  }

 private:
  static constexpr size_t kMostUses =
      1024;  // of one region, so that a long queue costs no more than its length

  struct Uses {
    const char* end;
    std::deque<Use> uses;
  };

  static std::deque<Use>& dropFinished(std::deque<Use>& uses) {
    while (!uses.empty() && uses.front().operation.isDoneBy(timeline().host())) uses.pop_front();
    return uses;
  }

  std::deque<Use>& usesOf(const Region& region) {
    Uses& known = regions_[region.first];
    known.end = region.end();
    return dropFinished(known.uses);
  }

  std::map<const char*, Uses> regions_;
};

inline Pending& pending() {
  static auto* only = new Pending;
  return *only;
}

}  // namespace mlp::emulator
