// Judges each load and store of a block, where the compiler reports them: see hooks.cpp.
#pragma once

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "block.h"
#include "races.h"
#include "symbols.h"

namespace mlp::emulator {

class Watch final : public Listener {
 public:
  // Watches `block`, which has just started, for as long as this object lives.
  Watch(Block& block, int index, const std::vector<Region>& global, GlobalCells& globalCells,
        const std::vector<Region>& shared)
      : block_(block),
        number_(index + 1),
        global_(global),
        globalCells_(globalCells),
        shared_(shared),
        firstEpoch_(block.epoch()) {
    static thread_local std::vector<std::vector<Cell>> kept;  // epochs only grow, so old cells do no harm
    kept.resize(shared.size());
    sharedCells_ = kept.data();
    listener = this;
  }
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() override { listener = nullptr; }

  // An inner loop goes to and fro between two arrays, so the last few are tried first.
  void hear(Event event, const void* address, size_t bytes, const void* code) override {
    if (store_.address != nullptr) failIfRaced();
    for (const Place& place : recent_) {
      const size_t offset = uintptr_t(address) - uintptr_t(place.first);
      if (offset >= place.bytes || offset + bytes > place.bytes) continue;
      if (place.sharedCells != nullptr) return checkShared(place, offset, bytes, event, code);
      if (place.globalCells != nullptr) checkGlobal(place, offset, bytes, event, code);
      return;
    }
    if (address == &threadIdx.x || address == &threadIdx.y || block_.stacks().holds(address)) return;
    fenced_ |= event == Event::kFence;
    if (bytes > 0) lookUp(event, address, bytes, code);
  }

  // Describes the race, if the last store was in one and changed anything. Many threads may store the
  // same value, and that shows only after the store.
  std::string settle() {
    const Store last = store_;
    store_.address = nullptr;
    if (last.address == nullptr || std::memcmp(last.address, last.before, last.bytes) == 0) return "";
    return explainRace(last.address, last.now, last.earlier, false);
  }

  // The first load from shared memory that nothing had written. It is a fault only if the value matters.
  struct UnwrittenRead {
    std::string what;
    const void* code = nullptr;
    const char* advice = "";
  };
  const UnwrittenRead& unwrittenRead() const { return unwritten_; }

 private:
  // A region, with its cells if it can be written.
  struct Place {
    const char* first = nullptr;
    size_t bytes = 0;
    GlobalCell* globalCells = nullptr;
    Cell* sharedCells = nullptr;
  };

  // A store that races, unless it changes nothing.
  struct Store {
    const void* address = nullptr;
    size_t bytes = 0;
    char before[16] = {};
    Access now;
    Access earlier;
  };

  MLP_INLINE Access accessNow(uint32_t block, Event event, const void* code) const {
    const int thread = block_.threadNumber();
    return {block, block_.epoch(), block_.warpEpoch(thread), uint16_t(thread), event, false, code};
  }

  MLP_INLINE bool races(const Access& earlier, const Access& now) const {
    return unordered(earlier, now) && !mayOverlap(earlier.event, now.event) && !wasHandedOver(earlier);
  }

  bool wasHandedOver(const Access& earlier) const { return tookTicket_ && globalCells_.released(earlier); }

  __attribute__((noinline)) void failIfRaced() {
    if (std::string race = settle(); !race.empty()) block_.fail(std::move(race));
  }

  // Makes the region that holds the address a recent one, and checks again.
  __attribute__((noinline)) void lookUp(Event event, const void* address, size_t bytes, const void* code) {
    if (event == Event::kRead && block_.isBuiltIn(address)) return;
    for (const std::vector<Region>* regions : {&global_, &shared_}) {
      for (const Region& region : *regions) {
        if (!region.holds(address, bytes)) continue;
        Place& place =
            recent_[lookUps_++ % recent_.size()] = {region.first, region.bytes, globalCells_.of(region)};
        if (regions == &shared_) {
          std::vector<Cell>& kept = sharedCells_[&region - shared_.data()];
          kept.resize(std::max(kept.size(), roundUp(region.bytes, 4)));
          place.sharedCells = kept.data();
        }
        return hear(event, address, bytes, code);
      }
    }
    static const Image image = findImage();  // with the program's constants
    if (!image.memory.holds(address)) block_.fail(explainStray(event, address, bytes, code));
  }

  // Two writes that race in shared memory change the result, which the rehearsals see.
  MLP_INLINE void checkShared(const Place& array, size_t first, size_t bytes, Event event, const void* code) {
    const Access now = accessNow(0, event, code);
    for (size_t offset = first; offset < first + bytes; offset += 4) {
      Cell& cell = array.sharedCells[cellIndex(offset, array.bytes)];
      const char* place = array.first + offset;
      if (event <= Event::kAtomic && event != Event::kWrite) {
        if (cell.write.epoch < firstEpoch_) {
          if (unwritten_.code == nullptr) noteUnwritten(place, code);
        } else if (cell.write.event == Event::kCopyStart || races(cell.write, now)) {
          failRead(place, now, cell);
        }
      }
      if (event == Event::kRead) {
        if (!unordered(cell.read, now)) cell.read = now;
        continue;
      }
      if (races(cell.read, now)) noteStore(place, first + bytes - offset, now, cell.read);
      cell.write = now;
    }
  }

  __attribute__((noinline)) void checkGlobal(const Place& array, size_t first, size_t bytes, Event event,
                                             const void* code) {
    if (event > Event::kAtomic) block_.fail("an asynchronous copy goes to shared memory, and this is global");
    const Access now = accessNow(number_, event, code);
    for (size_t offset = first; offset < first + bytes; offset += 4) {
      GlobalCell& cell = array.globalCells[cellIndex(offset, array.bytes)];
      globalCells_.lock(cell);
      const GlobalCell old = cell;
      Access& kept = cell.byEvent[int(event)];
      if (event != Event::kWrite && unordered(kept, now) && !wasHandedOver(kept)) {
        kept.byOtherBlocksToo |= kept.block != number_;
      } else {
        kept = now;
      }
      globalCells_.unlock(cell);

      const char* place = array.first + offset;
      for (const Event kind : {Event::kWrite, Event::kAtomicAdd, Event::kAtomic, Event::kRead}) {
        const Access& earlier = old.byEvent[int(kind)];
        if (!races(earlier, now) && !(earlier.byOtherBlocksToo && !tookTicket_ && !mayOverlap(kind, event)))
          continue;
        if (event != Event::kWrite && kind != Event::kRead) failRead(place, now, {earlier, old.byEvent[0]});
        noteStore(place, first + bytes - offset, now, earlier);
      }
    }
    if (event != Event::kAtomic) return;
    tookTicket_ = true;
    if (fenced_) globalCells_.release(now);
  }

  __attribute__((noinline)) void noteStore(const char* place, size_t bytes, const Access& now,
                                           const Access& earlier) {
    if (store_.address != nullptr) return;
    store_ = {place, std::min(bytes, sizeof store_.before), {}, now, earlier};
    std::memcpy(store_.before, place, store_.bytes);
  }

  __attribute__((cold, noinline)) void failRead(const char* address, const Access& now, const Cell& cell) {
    if (cell.write.event == Event::kCopyStart && !unordered(cell.write, now)) {
      block_.fail(format("reads%s what an asynchronous copy%s has yet to bring (%s); wait for the copy first",
                         sourceLine(now.code).c_str(), sourceLine(cell.write.code).c_str(),
                         describeStray(shared_, address).c_str()));
    }
    // The writer made this very load just before its store, as each thread does in `total += part`.
    const auto numberOf = [](const void* code) {
      const std::string line = sourceLine(code);
      return std::strtol(line.c_str() + line.rfind(':') + 1, nullptr, 10);
    };
    const long linesLater = numberOf(cell.write.code) - numberOf(now.code);
    const bool bothUpdate = cell.read.code == now.code && cell.read.block == cell.write.block &&
                            cell.read.thread == cell.write.thread && linesLater >= 0 && linesLater <= 3;
    block_.fail(explainRace(address, now, cell.write, bothUpdate));
  }

  __attribute__((cold, noinline)) void noteUnwritten(const char* address, const void* code) {
    unwritten_ = {block_.whoRan() + ": reads " + describeStray(shared_, address), code,
                  block_.someLeftEarly() ? "; a thread that returns early never loads its part" : ""};
  }

  std::vector<Region> allRegions() const {
    std::vector<Region> regions = global_;
    regions.insert(regions.end(), shared_.begin(), shared_.end());
    return regions;
  }

  __attribute__((noinline)) std::string explainStray(Event event, const void* address, size_t bytes,
                                                     const void* code) const {
    const std::vector<Region> regions = allRegions();
    // A vector may begin in bounds.
    const bool straddles =
        std::any_of(regions.begin(), regions.end(), [&](const Region& r) { return r.holds(address); });
    return format(
        "%s out of bounds%s: %s", event == Event::kRead ? "reads" : "writes", sourceLine(code).c_str(),
        describeStray(regions, static_cast<const char*>(address) + (straddles ? bytes - 1 : 0)).c_str());
  }

  __attribute__((noinline)) std::string explainRace(const void* address, const Access& now,
                                                    const Access& other, bool bothUpdate) const {
    const Launch& launch = block_.launch();
    const bool acrossBlocks = other.block != now.block;
    if (now.block != 0) globalCells_.raced = true;
    const char* advice = "a __syncthreads() is missing";
    if (now.event == Event::kWrite && other.event == Event::kWrite) advice = "each output needs one owner";
    if (acrossBlocks) advice = "blocks run in any order, so give each its own outputs, or use two launches";
    if (acrossBlocks && tookTicket_ && now.event != Event::kAtomic && other.event != Event::kAtomic)
      advice =
          "every store must come before the ticket, with a __threadfence() and a __syncthreads() between";
    if (bothUpdate) {
      advice =
          "both update it, so one update can be lost. If both should add to it, use atomicAdd; if it is "
          "one thread's, check the index, its type and its stride";
    }
    const std::string block = acrossBlocks ? "block " + text(launch.grid.at(other.block - 1)) + ", " : "";
    const char* does = now.event == Event::kRead ? "reads" : "writes";
    return format("%s%s what %sthread %s %s%s with no barrier between them (%s); %s",
                  now.event == Event::kAtomicAdd ? "adds" : does,
                  (sourceLine(now.code) + (now.event == Event::kAtomicAdd ? " to" : "")).c_str(),
                  block.c_str(), text(launch.block.at(other.thread)).c_str(),
                  other.event == Event::kRead ? "read" : "wrote", sourceLine(other.code).c_str(),
                  describeStray(allRegions(), address).c_str(), advice);
  }

  Block& block_;
  uint32_t number_;  // as in Access
  const std::vector<Region>& global_;
  GlobalCells& globalCells_;
  const std::vector<Region>& shared_;
  std::vector<Cell>* sharedCells_;  // for each shared region
  uint32_t firstEpoch_;
  bool fenced_ = false;
  bool tookTicket_ = false;
  std::array<Place, 4> recent_{};
  size_t lookUps_ = 0;
  Store store_;
  UnwrittenRead unwritten_;
};

}  // namespace mlp::emulator
