// The changes that would gain most. Each is tried on a launch's work, and the estimate taken again.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "actions.h"
#include "launches.h"

namespace mlp::analysis {

struct Advice {
  std::string kind;
  std::string place;
  std::string text;  // for the launch that gains most
  double gain = 0;   // in microseconds, over all its launches
  double bestGain = 0;
  std::vector<size_t> launches{};  // counted from 1
};

class Adviser {
 public:
  explicit Adviser(const Summary& summary) : card_(summary.card) {
    const Kernel* before = nullptr;
    for (const Launches& alike : summary.launches) {
      kernel_ = alike.last;
      numbers_ = alike.numbers;
      for (const auto& [line, counts] : kernel_->lines) considerLine(line.text(), counts);
      considerReuse();
      considerAtomics();
      considerArithmetic();
      considerWaiting();
      considerShape();
      const bool isShort = numbers_.size() >= 100 && microseconds(*kernel_, card_) < 2 * kLaunchMicroseconds;
      if (isShort || (before != nullptr && kernel_->call == before->call && kernel_->call != kernel_->name)) {
        add("launches", lineWithMost(&Counts::instructions), kLaunchMicroseconds,
            format("Do it in fewer launches. Each costs %.1f us, however little it does.",
                   kLaunchMicroseconds));
      }
      before = kernel_;
    }
    numbers_.clear();
    for (const HostCalls& calls : summary.hostCalls) {
      if (calls.sum.file.empty()) continue;
      add(calls.sum.name, calls.sum.file, calls.sum.microseconds,
          format(
              "Do without %s in every call. Launches run in order anyway, scratch memory can be kept, and a "
              "kernel can write its outputs whole.",
              calls.sum.name.c_str()));
    }
  }

  // Gains overlap, so those of two changes to one launch do not add up.
  std::vector<Advice> best(size_t count) const {
    std::vector<Advice> all;
    for (const auto& [key, advice] : found_) all.push_back(advice);
    std::stable_sort(all.begin(), all.end(),
                     [](const Advice& a, const Advice& b) { return a.gain > b.gain; });
    all.resize(std::min(all.size(), count));
    for (Advice& advice : all) std::sort(advice.launches.begin(), advice.launches.end());
    return all;
  }

 private:
  // `gain` is for one launch. One of a few percent is within the estimate's error.
  void add(const std::string& kind, const std::string& place, double gain, const std::string& text) {
    if (!numbers_.empty() && gain < 0.04 * microseconds(*kernel_, card_)) return;
    Advice& advice = found_.try_emplace(kind + place, Advice{kind, place, text}).first->second;
    advice.gain += gain * double(std::max<size_t>(numbers_.size(), 1));
    if (gain > advice.bestGain) advice.text = text;
    advice.bestGain = std::max(advice.bestGain, gain);
    advice.launches.insert(advice.launches.end(), numbers_.begin(), numbers_.end());
  }

  // `change` is applied to each of the works that the estimate is made from.
  template <class Change>
  double gainOf(Change change, Kernel changed) const {
    for (Work* work : {&changed.slowestWarp, &changed.typicalWarp, &changed.busiestMultiprocessor})
      change(*work);
    return microseconds(*kernel_, card_) - microseconds(changed, card_);
  }
  template <class Change>
  double gainOf(Change change) const {
    return gainOf(change, *kernel_);
  }

  static void keepWaits(Work& work, double share) {
    work.chain -= (1 - share) * work.farWaits * kFarLatency;
    work.farWaits *= share;
  }

  std::string lineWithMost(double Counts::*member) const {
    const auto fewer = [&](const auto& a, const auto& b) {
      return std::pair(a.first.number > 0, a.second.*member) <
             std::pair(b.first.number > 0, b.second.*member);
    };
    return std::max_element(kernel_->lines.begin(), kernel_->lines.end(), fewer)->first.text();
  }

  void considerLine(const std::string& line, const Counts& counts) {
    const Counts& all = kernel_->counts;
    if (2 * counts.sectors() > 3 * counts.idealSectors()) {
      const double loads =
          1 - (counts.loadSectors - counts.idealLoadSectors) / std::max(all.loadSectors, 1.0);
      const double stores =
          1 - (counts.storeSectors - counts.idealStoreSectors) / std::max(all.storeSectors, 1.0);
      const double both = 1 - (counts.sectors() - counts.idealSectors()) / all.sectors();
      Kernel changed = *kernel_;
      changed.dram.readBytes = std::min(changed.dram.readBytes, kSectorBytes * both * all.sectors());
      changed.dram.writtenBytes =
          std::min(changed.dram.writtenBytes, kSectorBytes * stores * all.storeSectors);
      changed.dram.scatteredBytes *= both;
      const auto coalesce = [&](Work& work) {
        work.cachePasses = std::max(work.cachePasses * both, work.globalRequests);
        work.loadedLines *= loads;
        work.storedLines *= stores;
        work.storedSectors *= stores;
      };
      add("coalesce", line, gainOf(coalesce, changed),
          format(
              "Coalesce this access. It touches %.1f times the sectors that its bytes need: let threadIdx.x "
              "run along a stored row, so that a warp's addresses lie side by side.",
              counts.sectors() / counts.idealSectors()));
    }
    if (counts.conflicts() > 0) {
      const double spared = counts.conflicts() / (all.conflicts() + all.sharedLoads + all.sharedStores);
      add("bank conflicts", line, gainOf([&](Work& work) { work.wavefronts *= 1 - spared; }),
          format("Remove the bank conflicts here. Lanes ask one bank for different words, which costs %.1f "
                 "extra passes each time: change the padding of the array's rows, or which index follows "
                 "threadIdx.x.",
                 counts.conflicts() / (counts.sharedLoads + counts.sharedStores)));
    }
    if (counts.skippedTurns > 0 && kernel_->slowestWarp.farWaits > 8) {
      const double share =
          std::min(counts.skippedTurns / double(kernel_->blocks() * kernel_->warpsPerBlock()) /
                       kernel_->slowestWarp.farWaits,
                   1.0);
      add("unroll", line, gainOf([&](Work& work) { keepWaits(work, 1 - 0.9 * share); }),
          "Give #pragma unroll a smaller count, such as 16. The turns that do not fill the unrolled body run "
          "one by one, each waiting for its own loads.");
    }
  }

  void considerReuse() {
    const Work& warp = kernel_->slowestWarp;
    const Counts& all = kernel_->counts;
    const double reuse = all.idealLoadSectors * kSectorBytes / std::max(kernel_->distinctBytes, 1.0);
    if (reuse >= 8 && warp.sharedRequests < warp.globalRequests && warp.globalRequests >= 16) {
      add("tile", lineWithMost(&Counts::globalLoads), gainOf([&](Work& work) {
            work.wavefronts += 0.75 * work.globalRequests;
            work.instructions -= work.globalRequests;
            work.cachePasses /= std::min(reuse, 16.0);
            keepWaits(work, 0.25);
          }),
          format(
              "Tile it. Each value is read from global memory about %.0f times: let the block copy a tile to "
              "shared memory, and work from there.",
              reuse));
    }
    if (warp.multiplies >= 64 && warp.wavefronts > warp.multiplies) {
      add("registers", lineWithMost(&Counts::sharedLoads), gainOf([](Work& work) {
            work.wavefronts /= 2;
            work.instructions -= work.sharedRequests / 2;
          }),
          format(
              "Give each thread several outputs, such as 2 x 2, kept in registers. Now each multiplication "
              "takes %.1f passes through shared memory; then one value would serve two.",
              warp.wavefronts / warp.multiplies));
    }
    if (all.idealLoadSectors > 3 * all.globalLoads && all.idealLoadSectors <= 4 * all.globalLoads) {
      add("vectors", lineWithMost(&Counts::globalLoads), gainOf([](Work& work) {
            work.instructions -= std::min(3 * work.globalRequests, work.instructions / 2);
          }),
          "Load four values at once, as a float4, where the address is a multiple of 16 bytes. That takes a "
          "quarter of the instructions.");
    }
  }

  void considerAtomics() {
    const Counts& all = kernel_->counts;
    if (all.atomics == 0) return;
    Kernel changed = *kernel_;
    changed.atomicQueue /= 32;
    add("atomics", lineWithMost(&Counts::atomicConflicts), gainOf([](Work&) {}, changed),
        format("Add up within the block first, in registers or shared memory, and let each block take more "
               "of the "
               "input. Atomics queue for %.0f cycles at one place in global memory.",
               kernel_->atomicQueue));
    const double passes = all.sharedLoads + all.sharedStores + all.conflicts() + 4 * all.atomics;
    const double warps = double(kernel_->blocks() * kernel_->warpsPerBlock());
    add("shared atomics", lineWithMost(&Counts::atomicConflicts),
        gainOf([&](Work& work) { work.wavefronts = std::min(work.wavefronts, passes / warps * work.warps); }),
        "Add up within the thread or the warp first, or keep several copies. Lanes take turns at one address "
        "in "
        "shared memory.");
  }

  void considerArithmetic() {
    const Counts& all = kernel_->counts;
    add("float64", lineWithMost(&Counts::doubles), gainOf([](Work& work) { work.doubles = 0; }),
        format("Use float where it is precise enough. The %s does float64 at 1/%d of the rate, and a literal "
               "such as 0.5, with no f, makes a whole expression float64.",
               card_.name, card_.floatLanes / card_.doubleLanes));
    if (all.activeShare() < 0.6 && all.divergences > 0) {
      add("divergence", lineWithMost(&Counts::divergences),
          gainOf([&](Work& work) { work.instructions *= all.activeShare(); }),
          format("Let a warp's lanes take the same path. Only %.0f%% of them are busy: give the work to "
                 "neighbouring threads, and about as much to each.",
                 100 * all.activeShare()));
    }
    if (kernel_->slowestWarp.specials * 10 > kernel_->slowestWarp.multiplies) {
      add("special functions", lineWithMost(&Counts::instructions),
          gainOf([](Work& work) { work.instructions -= std::min(5 * work.specials, work.instructions / 2); }),
          "Divisions, remainders, roots and the functions of <math.h> take 10 to 80 instructions each. "
          "Compute them "
          "once, use shifts and masks for powers of two, or take rsqrtf, __expf and their kin where less "
          "precision will do.");
    }
  }

  void considerWaiting() {
    const Work& warp = kernel_->slowestWarp;
    if (warp.farWaits >= 3 && warp.barriers >= warp.farWaits && warp.multiplies >= warp.barriers) {
      add("fetch early", lineWithMost(&Counts::globalLoads), gainOf([](Work& work) { keepWaits(work, 0.3); }),
          format("Fetch the next tile into registers before working on this one. A warp waits %.0f times for "
                 "global memory with nothing else to do.",
                 warp.farWaits));
    }
    const double uneven = cyclesAlone(warp) / cyclesAlone(kernel_->typicalWarp);
    if (uneven > 2) {
      Kernel changed = *kernel_;
      changed.slowestWarp = changed.typicalWarp;
      add("balance", lineWithMost(&Counts::visits), gainOf([](Work&) {}, changed),
          format("Share out the longest pieces of work, for example a warp to a row. The slowest block takes "
                 "%.0f "
                 "times as long as the mean, and the rest of the card waits for it.",
                 uneven));
    }
  }

  void considerShape() {
    const Work& warp = kernel_->slowestWarp;
    Kernel changed = *kernel_;
    if (waves(*kernel_, card_) >= 4 && warp.instructions < 200) {
      changed.grid = {unsigned(kernel_->blocks() / 4)};
      changed.slowestWarp.instructions *= 4;
      changed.typicalWarp.instructions *= 4;
      add("coarsen", lineWithMost(&Counts::instructions), gainOf([](Work&) {}, changed),
          format("Give each block more to do: 256 threads, and four values to a thread. Each of the %lld "
                 "blocks ends "
                 "soon after it has begun, with few loads in flight.",
                 static_cast<long long>(kernel_->blocks())));
    }
    const int ways = int(std::min({0.5 / occupancy(*kernel_, card_), warp.instructions / 100, 1024.0}));
    if (ways < 2) return;
    changed = *kernel_;
    changed.slowestWarp = changed.typicalWarp = scaled(warp, 1.0 / ways);
    changed.slowestWarp.chain += 2 * kFarLatency;  // for adding up the parts
    const double spread =
        std::max(1.0 / ways, double(multiprocessorsUsed(changed, card_)) / card_.multiprocessors);
    changed.busiestMultiprocessor = scaled(changed.busiestMultiprocessor, spread);
    add("split", lineWithMost(&Counts::instructions), gainOf([](Work&) {}, changed),
        format(
            "Share the work among more threads. The launch fills %.2g%% of the card, and one warp runs %.0f "
            "instructions in a row: use smaller pieces, or split each long sum among warps and add their "
            "parts (split-K).",
            100 * occupancy(*kernel_, card_), warp.instructions));
  }

  const Card& card_;
  const Kernel* kernel_ = nullptr;
  std::vector<size_t> numbers_;
  std::map<std::string, Advice> found_;
};

}  // namespace mlp::analysis
