// The changes that would gain most. Each is tried on a launch's work, and the estimate taken again.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "estimate.h"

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
  Adviser(const Step& step, const Card& card) : card_(card) {
    for (const Kernel& kernel : step.kernels) {
      kernel_ = &kernel;
      ++number_;
      for (const auto& [line, counts] : kernel.lines) considerLine(line, counts);
      considerReuse();
      considerWaiting();
      if (number_ > 1 && kernel.call == step.kernels[number_ - 2].call) {
        add("launches", kernel.file, kLaunchMicroseconds,
            format("Do it in one launch. Each costs %.1f us, however little it does.", kLaunchMicroseconds));
      }
    }
    number_ = 0;
    for (const HostWork& call : step.hostCalls) {
      add(call.name, call.file, call.microseconds,
          format(
              "Do without %s in every call. Launches run in order anyway, scratch memory can be kept, and a "
              "kernel can write its outputs whole.",
              call.name.c_str()));
    }
  }

  // Gains overlap, so those of two changes to one launch do not add up.
  std::vector<Advice> best(size_t count) const {
    std::vector<Advice> all;
    for (const auto& [key, advice] : found_) all.push_back(advice);
    std::stable_sort(all.begin(), all.end(),
                     [](const Advice& a, const Advice& b) { return a.gain > b.gain; });
    all.resize(std::min(all.size(), count));
    return all;
  }

 private:
  void add(const std::string& kind, const std::string& place, double gain, const std::string& text) {
    if (gain < 0.05) return;
    Advice& advice = found_.try_emplace(kind + place, Advice{kind, place, text}).first->second;
    advice.gain += gain;
    if (gain > advice.bestGain) advice.text = text;
    advice.bestGain = std::max(advice.bestGain, gain);
    if (number_ > 0) advice.launches.push_back(number_);
  }

  // `change` is applied to the slowest warp's work, and to the busiest multiprocessor's.
  template <class Change>
  double gainOf(Change change) const {
    Kernel changed = *kernel_;
    change(changed.slowestWarp);
    change(changed.busiestMultiprocessor);
    return microseconds(*kernel_, card_) - microseconds(changed, card_);
  }

  void considerLine(const SourceLine& line, const Counts& counts) {
    const Counts& all = kernel_->counts;
    if (2 * counts.sectors() > 3 * counts.idealSectors()) {
      const double spared = double(counts.extraLines) /
                            double(all.extraLines + all.globalLoads + all.globalStores + all.atomics);
      add("coalesce", line.text(), gainOf([&](Work& work) {
            work.lines *= 1 - spared;
            if (counts.storeSectors > counts.loadSectors)
              work.farSectors *= 1 - double(counts.sectors() - counts.idealSectors()) / double(all.sectors());
          }),
          format(
              "Coalesce this access. It touches %.1f times the sectors that its bytes need: let threadIdx.x "
              "run along a stored row, so that a warp's addresses lie side by side.",
              double(counts.sectors()) / double(counts.idealSectors())));
    }
    if (counts.conflicts() > 0) {
      const double spared =
          double(counts.conflicts()) / double(all.conflicts() + all.sharedLoads + all.sharedStores);
      add("bank conflicts", line.text(), gainOf([&](Work& work) { work.wavefronts *= 1 - spared; }),
          format("Remove the bank conflicts here. Lanes ask one bank for different words, which costs %.1f "
                 "extra passes each time: change the padding of the array's rows, or which index follows "
                 "threadIdx.x.",
                 double(counts.conflicts()) / double(counts.sharedLoads + counts.sharedStores)));
    }
  }

  void considerReuse() {
    const Work& warp = kernel_->slowestWarp;
    const bool isProduct = kernel_->isProduct;
    if (isProduct && warp.sharedRequests < warp.globalRequests && warp.globalRequests >= 16) {
      add("tile", kernel_->file, gainOf([](Work& work) {
            work.sharedRequests = work.wavefronts = work.multiplies;
            work.barriers = 2 * (work.farWaits = (work.farWaits + work.nearWaits) / 4);
            work.nearWaits = 0;
            work.globalRequests /= 16;
            work.lines /= 16;
          }),
          "Tile it. Every thread reads its operands from global memory, as its neighbours do: let the block "
          "copy a tile of each to shared memory, and work from there.");
    }
    if (isProduct && warp.wavefronts > warp.multiplies) {
      add("registers", kernel_->file,
          gainOf([](Work& work) { work.wavefronts /= 2, work.sharedRequests /= 2; }),
          format(
              "Give each thread several outputs, such as 2 x 2, kept in registers. Now each multiplication "
              "takes %.1f passes through shared memory; then one value would serve two.",
              warp.wavefronts / std::max(warp.multiplies, 1.0)));
    }
    const Counts& all = kernel_->counts;
    if (all.idealLoadSectors > 3 * all.globalLoads && all.idealLoadSectors <= 4 * all.globalLoads) {
      add("vectors", kernel_->file, gainOf([](Work& work) { work.globalRequests /= 4; }),
          "Load four values at once, as a float4, where the address is a multiple of 16 bytes. That takes a "
          "quarter of the instructions.");
    }
    if (kernel_->mostAtomicsOnASector > 32) {
      Kernel changed = *kernel_;
      changed.mostAtomicsOnASector /= 32;
      changed.busiestMultiprocessor.farSectors /= 2;
      add("atomics", kernel_->file, microseconds(*kernel_, card_) - microseconds(changed, card_),
          format("Add up within the block first. %.0f atomics queue for one place.",
                 kernel_->mostAtomicsOnASector));
    }
  }

  void considerWaiting() {
    const Work& warp = kernel_->slowestWarp;
    if (warp.farWaits >= 3 && warp.barriers >= warp.farWaits) {
      add("fetch early", kernel_->file,
          gainOf([](Work& work) { work.earlyWaits += work.farWaits - 1, work.farWaits = 1; }),
          format("Fetch the next tile into registers before working on this one. A warp waits %.0f times for "
                 "global memory with nothing else to do.",
                 warp.farWaits));
    }
    const double waits = warp.farWaits + warp.earlyWaits + warp.nearWaits;
    const int ways = int(std::min({0.5 / card_.occupancy(*kernel_), waits / 2, 16.0}));
    if (ways < 2) return;
    Kernel changed = *kernel_;
    const double spread =
        std::max(1.0 / ways, double(card_.multiprocessorsUsed(changed)) / card_.multiprocessors);
    Work::forEachMember([&](const char*, double Work::*member) {
      changed.slowestWarp.*member /= ways;
      changed.busiestMultiprocessor.*member *= spread;
    });
    changed.slowestWarp.barriers += 4;  // for adding up the parts
    add("split", kernel_->file, microseconds(*kernel_, card_) - microseconds(changed, card_),
        format("Share the work among more threads. The launch fills %.2g%% of the card, and a warp waits for "
               "memory %.0f times in a row: use smaller pieces, or split each long sum among warps and add "
               "their parts (split-K).",
               100 * card_.occupancy(*kernel_), waits));
  }

  const Card& card_;
  const Kernel* kernel_ = nullptr;
  size_t number_ = 0;
  std::map<std::string, Advice> found_;
};

}  // namespace mlp::analysis
