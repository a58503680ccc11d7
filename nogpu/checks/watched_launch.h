// Runs a launch with each access watched, and again where that is needed to judge what was seen.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "../emulator/printing.h"
#include "watch.h"

namespace mlp::emulator {

class WatchedLaunch {
 public:
  // `operation` is the launch in its stream, or null to leave other streams and the host out of account.
  WatchedLaunch(const Launch& launch, const std::vector<Region>& named, const Operation* operation)
      : launch_(launch),
        named_(named),
        operation_(operation),
        habits_(habitsOf(launch)),
        canRepeat_(heapUsed == 0) {}

  void run() {
    Pass::Plan plan;
    plan.tracksAll = !canRepeat_;
    plan.keepsFootprints = operation_ != nullptr;
    plan.onAllCores = canRepeat_ && !habits_.needsOrder && !launch_.isCooperative && everyCore().size() > 1 &&
                      launch_.grid.count() > 1 &&
                      launch_.grid.count() * launch_.block.count() >= kThreadsForAllCores;
    std::unique_ptr<Pass> pass;
    while (!pass) {
      try {
        pass = complete(plan);
      } catch (const Failure&) {
        if (!plan.onAllCores) throw;
        plan.onAllCores = false;
        habits_.needsOrder = true;
        undo();
      }
    }
    requireSharedFits(launch_, pass->staticSharedBytes);
    judgeSuspects(*pass);
    if (pass->undefined) judgeUndefined(*pass->undefined);
    pass->forEachUse([&](const Region& region, Use use) {
      pending().add(*operation_, region, std::move(use),
                    [&](Span span) { return journal_.hasChanged(span.first, span.bytes()); });
    });
  }

 private:
  static constexpr uint64_t kThreadsForAllCores = 4096;

  // What a kernel's earlier launches have shown, which saves a false start.
  struct Habits {
    bool needsOrder = false;
    std::set<const char*> written;
  };

  static Habits& habitsOf(const Launch& launch) {
    static auto* all = new std::map<std::pair<const void*, const void*>, Habits>;
    Habits& habits = (*all)[identityOf(launch)];
    if (habits.written.size() > 16) habits.written.clear();
    return habits;
  }

  void undo() {
    journal_.undo();
    allocations().emptyHeap();
    if (!rehearsing) printed().forgetLaunch();
  }

  std::unique_ptr<Pass> complete(const Pass::Plan& plan) {
    while (true) {
      auto pass = std::make_unique<Pass>(launch_, plan, journal_, habits_.written);
      try {
        runBlocks(*pass);
        return pass;
      } catch (const Failure&) {
        if (!pass->foundWritten) throw;
        undo();
      }
    }
  }

  void runBlocks(Pass& pass) const {
    const std::vector<int>& chosen = pass.plan.blocks;
    Launch part = launch_;
    if (!chosen.empty()) part.grid = unsigned(chosen.size());
    std::map<const Block*, std::shared_ptr<Watch>> kept;  // each core's, with all that it has looked up
    std::mutex mutex;
    const auto start = [&](Block& block, int turn) {
      std::unique_lock<std::mutex> lock(mutex);
      std::shared_ptr<Watch> watch = &block == &ownBlock() ? kept[&block] : nullptr;
      if (!watch) watch = std::make_shared<Watch>(pass, block, named_);
      if (&block == &ownBlock()) kept[&block] = watch;
      lock.unlock();
      if (pass.plan.conditions.blocksBackwards) turn = int(part.grid.count()) - 1 - turn;
      watch->start(chosen.empty() ? turn : chosen[turn]);
      return watch;
    };
    Residents(part, start).run(pass.plan.onAllCores ? &everyCore() : nullptr);
  }

  // Runs the launch again from the same inputs. Null if a block then has to wait for another, which may have
  // no part in this run, or come too late in it.
  std::unique_ptr<Pass> repeat(Conditions conditions, std::vector<int> blocks = {}) {
    const Silence silence;
    undo();
    const bool allAreResident = launch_.isCooperative && blocks.empty();
    try {
      return complete({conditions, false, !allAreResident, false, false, std::move(blocks)});
    } catch (const Watch::Spins&) {
      return nullptr;
    }
  }

  // What a kernel has left on the heap would be lost.
  bool mayRepeat() const { return canRepeat_ && heapUsed == 0; }

  // A race is harmless if it cannot change the result. For all but the plainest, that takes a second run with
  // the threads and the blocks in the opposite order.
  void judgeSuspects(Pass& pass) {
    const auto isPlain = [&](const Suspect& one) { return one.storesSameValue || isPeek(pass, one.race); };
    bool waits = pass.spun || !mayRepeat();
    std::optional<bool> resultsAgree;
    if (mayRepeat() &&
        (pass.readsAfterContention || !std::all_of(pass.suspects.begin(), pass.suspects.end(), isPlain))) {
      const Snapshot result = journal_.result();
      const std::unique_ptr<Pass> backwards = repeat({1, true});
      waits |= !backwards || backwards->spun;
      if (backwards) {
        resultsAgree = journal_.matches(result);
        pass.suspects.insert(pass.suspects.end(), backwards->suspects.begin(), backwards->suspects.end());
        pass.peeks.merge(backwards->peeks);
      }
      journal_.redo(result);
    }
    std::vector<std::pair<const Race*, const char*>> harmless;
    for (const Suspect& suspect : pass.suspects) {
      const Race& race = suspect.race;
      if (race.areBothVolatile() && waits) continue;  // it may be the flag that they wait on
      const bool showed =
          suspect.changesValue || wasWarnedOf(race.now.code.address(), race.earlier.code.address());
      const bool isIdiom = race.intent == Race::kUnknown ||
                           (race.intent != Race::kBothUpdate && race.earlier.has(Access::kAfterOwnRead));
      const bool mayBeHarmless = isIdiom && (!race.isShared() || race.areBothStores());
      if (suspect.storesSameValue) {
        harmless.emplace_back(&race, "both store the same value");
      } else if (isPeek(pass, race)) {
        harmless.emplace_back(&race, "the read only looks ahead of an atomic, which decides");
      } else if (mayBeHarmless && showed && resultsAgree.value_or(false)) {
        harmless.emplace_back(&race, "the result is the same in the opposite order");
      } else {
        throw race.asMistake(launch_);
      }
    }
    for (const auto& [race, why] : harmless) race->warn(launch_, why);
  }

  static bool isPeek(const Pass& pass, const Race& race) {
    return race.hasAtomic() && pass.peeks.count(race.read().code.offset) > 0;
  }

  // Some of the blocks that used the value run again, with other bits in its place.
  void judgeUndefined(const UndefinedValue& value) {
    if (!mayRepeat()) return;
    std::vector<int> blocks(value.blocks.begin(), value.blocks.end());
    if (blocks.size() > 10) blocks.erase(blocks.begin() + 5, blocks.end() - 5);
    const Snapshot result = journal_.result();
    const auto runsWith = [&](uint8_t filling) {
      try {
        return repeat({0, false, filling}, blocks) != nullptr;
      } catch (const Failure&) {
        return false;
      }
    };
    if (runsWith(0xff)) {
      const Snapshot usual = journal_.result();
      for (const uint8_t filling : kOtherFillings) {
        if (runsWith(filling) && journal_.matches(usual)) continue;
        const std::string where =
            value.code != nullptr ? sourceLine(value.code) + ", which nothing has written" : "";
        throw Failure(value.what + where + ", and the result depends on that value" + value.advice);
      }
    }
    journal_.redo(result);
  }

  const Launch& launch_;
  const std::vector<Region>& named_;
  const Operation* operation_;
  Habits& habits_;
  const bool canRepeat_;  // the journal does not cover what earlier kernels have left on the heap
  Journal journal_;
};

}  // namespace mlp::emulator
