// Follows the launches of the capstone's host functions. Marks depend on it, so every block is traced, and
// work that is hidden from it is refused.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "nogpu/analysis/profiler.h"
#include "nogpu/emulator/rehearsal.h"

namespace mlp::course {

class StepProfiler final : public analysis::Profiler {
 public:
  using Profiler::Profiler;

  struct Call {
    std::string title;
    std::string file;   // that defines the function
    size_t inputBytes;  // it cannot have its result without reading most of these
  };

  void startCounting() {
    counting_ = true;
    profile = {};
  }

  // Runs one call of a host function.
  template <class Run>
  void follow(const Call& call, Run run) {
    call_ = call;
    bytesRead_ = 0;
    emulator::profiler = this;
    run();
    emulator::profiler = nullptr;
    if (counting_ && 2 * bytesRead_ < double(call.inputBytes))
      throw unseen("it is seen to read less than half of its inputs");
  }

  void run(const emulator::Launch& launch, const emulator::Argument* arguments, size_t count) override {
    const emulator::Reach reach(launch, arguments, count);
    if (!counting_) return void(runBlocks(launch, reach.all, 0));

    const emulator::Snapshot before = emulator::snapshotOf(reach.all);
    std::vector<std::vector<uint8_t>> stored;  // for each region, a mark for each word
    for (const std::vector<float>& words : before) stored.emplace_back(words.size());
    const analysis::Sampler all =
        runBlocks(launch, reach.all, HUGE_VAL, [&](const analysis::Request& request) {
          request.forEachAddress([&](uintptr_t address) { mark(reach.all, stored, address, request.bytes); });
        });
    analysis::Kernel& kernel = record(launch, reach.all, all.sample, all.steps);
    kernel.call = call_.title;
    kernel.dram = {};  // a step's data stays in the L2 cache
    bytesRead_ += analysis::kSectorBytes * kernel.counts.loadSectors;

    for (size_t i = 0; i < before.size(); ++i) {
      const emulator::Region& region = reach.all[i];
      for (size_t word = 0; word < region.bytes / 4; ++word) {
        const void* old = &before[i][word];
        if (stored[i][word] == 0 && std::memcmp(region.first + 4 * word, old, 4) != 0)
          throw unseen(region.describe(region.first + 4 * word) + " changes with no store that can be seen");
      }
    }
  }

  void note(emulator::HostCall call, size_t bytes, const void* to, const void* from) override {
    if (counting_ && call == emulator::HostCall::kCopyToHost)
      throw unseen("it copies device memory to the host, whose work cannot be seen");
    Profiler::note(call, bytes, to, from);
    profile.hostCalls.back().file = call_.file;
  }

 private:
  static Error unseen(const std::string& cause) {
    return {Fault::kFailed, "it cannot be analysed: " + cause};
  }

  static void mark(const std::vector<emulator::Region>& regions, std::vector<std::vector<uint8_t>>& stored,
                   uintptr_t address, size_t bytes) {
    const emulator::Region* region = analysis::holder(regions, address);
    if (region == nullptr) return;
    std::vector<uint8_t>& marks = stored[region - regions.data()];
    const size_t first = (address - uintptr_t(region->first)) / 4;
    for (size_t word = first; word < std::min(first + ceilDiv(bytes, 4), marks.size()); ++word)
      __atomic_store_n(&marks[word], 1, __ATOMIC_RELAXED);
  }

  bool counting_ = false;
  Call call_{};
  double bytesRead_ = 0;
};

}  // namespace mlp::course
