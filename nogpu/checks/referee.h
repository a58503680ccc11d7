// Holds each access of a block against the earlier ones to the same place.
//
// A race is a mistake at once, or a suspect that watched_launch.h judges when the launch has ended.
#pragma once

#include <cstring>
#include <optional>

#include "../emulator/block.h"
#include "pass.h"

namespace mlp::emulator {

class Referee {
 public:
  Referee(Pass& pass, Block& block) : pass_(pass), block_(block) {}

  BlockClock clock;
  bool hasOpenCase = false;  // then settle() must come before the next store

  void startBlock(int index) {
    number_ = uint32_t(index) + 1;
    clock.startBlock();
  }

  MLP_INLINE Access accessNow(Event event, Code code, uint8_t traits = 0) const {
    return {number_, clock.now, uint16_t(block_.threadNumber()), event, traits, code};
  }

  void judge(Shadow& shadow, size_t first, size_t bytes, const Access& now) {
    for (size_t offset = first; offset < first + bytes; offset += 4) {
      const Place place{shadow, offset, lesser<size_t>(4, first + bytes - offset), bytes};
      if (now.event == Event::kRead) {
        judgeRead(place, now);
      } else {
        now.isAtomic() ? judgeAtomic(place, now) : judgeStore(place, now);
      }
    }
  }

  // Whether anything in this block has stored to that place of shared memory.
  bool wasStored(const Shadow& shadow, size_t offset) const {
    for (const size_t start : {offset, offset & ~size_t(1), offset & ~size_t(3)}) {
      for (const Shadow::Plane plane : {Shadow::kWrites, Shadow::kAdds, Shadow::kAtomics}) {
        if (const Access* last = shadow.find(plane, start); last != nullptr && last->tick >= clock.start)
          return true;
      }
    }
    return false;
  }

  // Whether a store changes anything shows only after it, and whether a load is part of an update only at the
  // thread's next store. `storesTo` is where that goes, or null if its turn is over. Throws a mistake.
  void settle(const void* storesTo) {
    if (doomed_) {
      if (storesTo == doomed_->place && doomed_->earlier.has(Access::kAfterOwnRead))
        doomed_->intent = Race::kBothUpdate;
      throw doomed_->asMistake(pass_.launch);
    }
    hasOpenCase = false;
    for (const OpenStore& store : std::exchange(openStores_, {})) settleStore(store);
  }

  // Ends a pass on all cores, whose findings would depend on their timing.
  void requireOneCore() const {
    if (pass_.plan.onAllCores) block_.fail("needs its blocks in order");
  }

 private:
  struct Place {
    Shadow& shadow;
    size_t offset;
    size_t bytes;
    size_t wholeBytes;  // of the access that this is a word of

    char* address() const { return shadow.region.first + offset; }
    bool isShared() const { return shadow.region.space == Space::kShared; }
  };

  struct OpenStore {
    Place place;
    Access now, earlier, ownRead;
    bool repeatsLastStore;  // by the same instruction
    char before[4];
  };

  MLP_INLINE bool isPlainlyBefore(const Place& place, const Access& earlier, const Access& now) const {
    if (earlier.block != number_) return earlier.block == 0 || place.isShared();
    return clock.covers(now.thread, earlier.thread, earlier.tick);
  }

  MLP_INLINE bool races(const Place& place, const Access* earlier, const Access& now) const {
    return earlier != nullptr && !isPlainlyBefore(place, *earlier, now) && !wasHandedOver(*earlier, now);
  }

  __attribute__((noinline)) bool wasHandedOver(const Access& earlier, const Access& now) const {
    requireOneCore();
    return pass_.handovers.reaches(earlier, now, clock);
  }

  MLP_INLINE Access ownRead(const Place& place, const Access& now) const {
    for (const Shadow::Plane plane : {Shadow::kOtherReads, Shadow::kReads}) {
      const Access* read = place.shadow.find(plane, place.offset);
      if (read != nullptr && read->block == number_ && read->thread == now.thread &&
          read->tick >= clock.barrier)
        return *read;
    }
    return {};
  }

  MLP_INLINE void judgeRead(const Place& place, Access now) {
    if (const Access* write = place.shadow.find(Shadow::kWrites, place.offset)) {
      const bool isOurs = write->block == number_;
      if (isOurs && write->event == Event::kCopyStart && isPlainlyBefore(place, *write, now))
        failEarlyRead(place, now, *write);
      if (races(place, write, now)) {
        noteRace(place, now, *write);
      } else if (isOurs && write->tick >= clock.barrier) {
        now.traits |= Access::kOfOwnStore;
      }
    }
    if (place.shadow.hasAtomics && !now.has(Access::kVolatile)) holdAgainstAtomics(place, now);
    Access& first = place.shadow.at(Shadow::kReads, place.offset);
    if (isPlainlyBefore(place, first, now)) {
      first = now;
      return;
    }
    Access& other = place.shadow.at(Shadow::kOtherReads, place.offset);
    if (first.block != number_ || other.block == number_ || isPlainlyBefore(place, other, now)) other = now;
  }

  MLP_INLINE void judgeStore(const Place& place, Access now) {
    Access& last = place.shadow.at(Shadow::kWrites, place.offset);
    const Access own = ownRead(place, now);
    if (own.block != 0) now.traits |= Access::kAfterOwnRead;
    const bool copiesAgain = now.event != Event::kWrite && last.event != Event::kWrite;
    if (!copiesAgain && races(place, &last, now)) openStore(place, now, last, own, last.code == now.code);
    for (const Shadow::Plane plane : {Shadow::kReads, Shadow::kOtherReads}) {
      Access* read = place.shadow.find(plane, place.offset);
      if (races(place, read, now)) {
        openStore(place, now, *read, own, last.code == now.code);
      } else if (read != nullptr && read->block != 0) {
        *read = {};  // whatever races with it from now on races with this store too
      }
    }
    if (place.shadow.hasAtomics && !now.has(Access::kVolatile)) holdAgainstAtomics(place, now);
    last = now;
  }

  // An atomic sees all the earlier ones on its word. So the last stands for them, once the thread knows of
  // it.
  __attribute__((noinline)) void holdAgainstAtomics(const Place& place, const Access& now) {
    for (const Shadow::Plane plane : {Shadow::kAdds, Shadow::kAtomics}) {
      Access* last = place.shadow.find(plane, place.offset);
      if (last == nullptr || (place.isShared() && last->tick < clock.barrier)) continue;
      if (races(place, last, now)) {
        noteRace(place, now, *last);
      } else if (last->has(Access::kContended) && !pass_.launch.isCooperative) {
        requireOneCore();
        pass_.readsAfterContention = true;
      }
    }
  }

  void judgeAtomic(const Place& place, Access now) {
    const bool adds = now.event == Event::kAtomicAdd;
    for (const Shadow::Plane plane :
         {Shadow::kWrites, Shadow::kReads, Shadow::kOtherReads, adds ? Shadow::kAtomics : Shadow::kAdds}) {
      const Access* earlier = place.shadow.find(plane, place.offset);
      if (earlier != nullptr && !earlier->has(Access::kVolatile) && races(place, earlier, now))
        noteRace(place, now, *earlier);
    }
    if (const Access own = ownRead(place, now); own.block != 0 && !adds && !pass_.plan.onAllCores) {
      pass_.peeks.insert(own.code.offset);
    }
    Access& last = place.shadow.at(adds ? Shadow::kAdds : Shadow::kAtomics, place.offset);
    const bool isNarrow = last.has(Access::kBlockScope) || now.has(Access::kBlockScope);
    if (isNarrow && last.block != number_ && races(place, &last, now)) noteRace(place, now, last);
    const bool isOld = place.isShared() && last.tick < clock.barrier;
    if (!isOld && (last.has(Access::kContended) || !isPlainlyBefore(place, last, now)))
      now.traits |= Access::kContended;
    last = now;
  }

  Race raceAt(const Place& place, const Access& now, const Access& earlier) const {
    Race race{now, earlier, place.shadow.region, place.address(), place.wholeBytes};
    if (race.hasAtomic() || earlier.block == now.block) return race;
    const std::optional<Scope> fence = pass_.handovers.fenceAfter(earlier);
    if (fence || pass_.handovers.shareTicket(earlier, now))
      race.intent = fence == Scope::kBlock ? Race::kHandoverInBlock : Race::kHandover;
    return race;
  }

  // `now` is a load or an atomic, or a store that races with an atomic.
  __attribute__((cold, noinline)) void noteRace(const Place& place, const Access& now,
                                                const Access& earlier) {
    const bool hasRead = now.event == Event::kRead || earlier.event == Event::kRead;
    const bool hasAtomic = now.isAtomic() || earlier.isAtomic();
    const bool areVolatile = now.has(Access::kVolatile) && earlier.has(Access::kVolatile);
    const bool lacksFence =
        !hasAtomic && !earlier.has(Access::kAfterOwnRead) && pass_.handovers.shareTicket(earlier, now);
    if (!hasRead || lacksFence || (place.isShared() && !hasAtomic && !areVolatile)) {
      if (!doomed_) doomed_ = raceAt(place, now, earlier);
      hasOpenCase = true;
    } else if (!areVolatile || !earlier.has(Access::kAfterFence)) {
      Suspect& suspect = suspectOf(place, now, earlier);
      suspect.storesSameValue = false;
      suspect.changesValue =
          suspect.changesValue || now.isAtomic() || pass_.journal.hasChanged(place.address(), place.bytes);
    }
  }

  Suspect& suspectOf(const Place& place, const Access& now, const Access& earlier) {
    Suspect* known = pass_.findSuspect(now, earlier);
    return known != nullptr ? *known : pass_.addSuspect(raceAt(place, now, earlier));
  }

  __attribute__((cold, noinline)) void openStore(const Place& place, const Access& now, const Access& earlier,
                                                 const Access& own, bool repeats) {
    openStores_.push_back({place, now, earlier, own, repeats, {}});
    std::memcpy(openStores_.back().before, place.address(), place.bytes);
    hasOpenCase = true;
  }

  void settleStore(const OpenStore& store) {
    const auto& [place, now, earlier, own, repeats, before] = store;
    const bool changed = now.event != Event::kWrite || std::memcmp(place.address(), before, place.bytes) != 0;
    const bool afterRead = earlier.event == Event::kRead;
    const bool isSame = !changed && (!afterRead || (repeats && earlier.has(Access::kOfOwnStore)));
    const bool areVolatile = now.has(Access::kVolatile) && earlier.has(Access::kVolatile);
    if (areVolatile && (now.has(Access::kAfterFence) || earlier.has(Access::kAfterFence))) return;
    const bool bothUpdate = changed && own.block != 0 && earlier.has(Access::kAfterOwnRead);
    // Shared memory may have a slot for stores that nobody wants.
    const bool mayBeHarmless = place.isShared() ? !afterRead && repeats && !bothUpdate : afterRead;
    if (isSame || areVolatile || mayBeHarmless) {
      Suspect& suspect = suspectOf(place, now, earlier);
      suspect.storesSameValue &= isSame;
      suspect.changesValue |= changed;
      if (bothUpdate) suspect.race.intent = Race::kBothUpdate;
      return;
    }
    Race race = raceAt(place, bothUpdate ? own : now, earlier);
    if (bothUpdate && race.intent == Race::kUnknown) race.intent = Race::kBothUpdate;
    throw race.asMistake(pass_.launch);
  }

  __attribute__((cold, noinline)) void failEarlyRead(const Place& place, const Access& now,
                                                     const Access& copy) {
    block_.fail(format("reads%s what an asynchronous copy%s has yet to bring (%s); wait for the copy first",
                       sourceLine(now.code.address()).c_str(), sourceLine(copy.code.address()).c_str(),
                       place.shadow.region.describe(place.address()).c_str()));
  }

  Pass& pass_;
  Block& block_;
  uint32_t number_ = 0;  // as in Access
  std::vector<OpenStore> openStores_;
  std::optional<Race> doomed_;
};

}  // namespace mlp::emulator
