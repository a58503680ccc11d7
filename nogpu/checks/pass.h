// One watched run of a launch: what its blocks share, and what they find that only more runs can judge.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "races.h"
#include "shadow.h"

namespace mlp::emulator {

// A race that may be harmless. One stands for all between the same two instructions.
struct Suspect {
  Race race;
  bool changesValue = false;  // if never, the data may be hiding what it can do
  bool storesSameValue = false;
};

// A value that no GPU defines, from shared memory or from a shuffle. It is a fault only if it matters.
struct UndefinedValue {
  std::string what;
  const void* code = nullptr;
  const char* advice = "";
  std::set<int> blocks{};  // that use such a value
};

class Pass {
 public:
  struct Plan {
    Conditions conditions;
    bool onAllCores = false;  // which gives up at the first sign that the order of the blocks matters
    bool stopsAtSpin = false;
    bool tracksAll = false;
    bool keepsFootprints = false;
    std::vector<int> blocks{};  // all of them, if this is empty
  };

  // A launch that writes a region must keep each access to it. `written` has those that are known so far.
  Pass(const Launch& shape, Plan how, Journal& pages, std::set<const char*>& written)
      : launch(shape), plan(std::move(how)), journal(pages), written_(written) {}

  const Launch& launch;
  const Plan plan;
  Journal& journal;
  Handovers handovers;

  std::atomic<bool> foundWritten{false};  // it must start again, with more regions tracked
  std::atomic<bool> spun{false};
  bool readsAfterContention =
      false;  // right only if its own atomic, as in a ticket, told that it was the last
  std::atomic<size_t> staticSharedBytes{0};
  std::vector<Suspect> suspects;
  std::set<int32_t> peeks;  // reads that look at a place before an atomic on it
  std::optional<UndefinedValue> undefined;

  // Null if the pass must start again.
  Shadow* shadowOf(const Region& region, bool writes) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (writes) written_.insert(region.first);
    Shadow& shadow =
        shadows_.try_emplace(region.first, region, plan.tracksAll || written_.count(region.first) > 0)
            .first->second;
    if (!writes || shadow.isTracked) return &shadow;
    foundWritten = true;
    return nullptr;
  }

  // Reads are many, so they get none where no other stream, and no host, could be at work meanwhile.
  Footprint* footprintOf(const Region& region, const void* code, Use::Kind kind) {
    if (!plan.keepsFootprints ||
        (kind == Use::kRead && !region.isOnHost() && !timeline().hasSeveralStreams()))
      return nullptr;
    const std::lock_guard<std::mutex> lock(mutex_);
    return &footprints_.try_emplace({region.first, code, kind}, region.bytes).first->second;
  }

  template <class Visit>
  void forEachUse(Visit visit) const {
    for (const auto& [key, footprint] : footprints_) {
      const auto& [first, code, kind] = key;
      visit(shadows_.at(first).region, Use{kind, footprint.spans(first), code});
    }
  }

  // The lowest block's is the one described.
  void noteUndefined(int block, UndefinedValue value) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const bool isLowest = !undefined || block < *undefined->blocks.begin();
    if (isLowest && undefined) value.blocks.swap(undefined->blocks);
    if (isLowest) undefined = std::move(value);
    undefined->blocks.insert(block);
  }

  Suspect* findSuspect(const Access& now, const Access& earlier) {
    const auto found = numbers_.find({now.code.offset, earlier.code.offset});
    return found != numbers_.end() ? &suspects[found->second] : nullptr;
  }

  Suspect& addSuspect(const Race& race) {
    numbers_[{race.now.code.offset, race.earlier.code.offset}] = suspects.size();
    return suspects.emplace_back(Suspect{race, false, true});
  }

 private:
  std::mutex mutex_;
  std::set<const char*>& written_;
  std::map<const char*, Shadow> shadows_;
  std::map<std::tuple<const char*, const void*, Use::Kind>, Footprint> footprints_;
  std::map<std::pair<int32_t, int32_t>, size_t> numbers_;
};

}  // namespace mlp::emulator
