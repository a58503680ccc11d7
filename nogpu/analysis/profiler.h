// Follows the launches that some host functions make, and whatever else those ask of CUDA.
#pragma once

#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#include "../emulator/crash.h"
#include "../emulator/rehearsal.h"
#include "estimate.h"
#include "lockstep.h"
#include "multiplies.h"

namespace mlp::analysis {

class StepProfiler final : public emulator::Profiler {
 public:
  explicit StepProfiler(const Card& card) : card_(card) {}

  bool counting = false;

  struct Call {
    std::string title;
    std::string file;   // that defines the function
    size_t inputBytes;  // it cannot have its result without reading most of these
    bool isProduct = false;
  };

  // Runs one call of a host function.
  template <class Run>
  void follow(const Call& call, Run run) {
    call_ = call;
    bytesRead_ = 0;
    emulator::profiler = this;
    run();
    emulator::profiler = nullptr;
    if (counting && 2 * bytesRead_ < call.inputBytes)
      throw unseen("it is seen to read less than half of its inputs");
  }

  void run(const emulator::Launch& launch, const emulator::Argument* arguments, size_t count) override {
    emulator::catchCrashes();
    emulator::requireSharedFits(launch, 0);
    const emulator::Reach reach(launch, arguments, count);
    if (!counting) return emulator::runFast(launch);

    emulator::Launch inlined = launch;  // the form in which all its functions are one
    if (bestIsa() != Isa::kScalar) inlined.body = launch.bodyWithFma;
    const emulator::Snapshot before = emulator::snapshotOf(reach.all);
    std::vector<std::vector<uint8_t>> stored;
    for (const std::vector<float>& words : before) stored.emplace_back(words.size());
    const Kernel& kernel = step_.kernels.emplace_back(trace({inlined, reach.all, multiplies_, stored}));
    bytesRead_ += kSectorBytes * kernel.counts.loadSectors;

    for (size_t i = 0; i < before.size(); ++i) {
      const Region& region = reach.all[i];
      for (size_t word = 0; word < region.bytes / 4; ++word) {
        const void* old = &before[i][word];
        if (stored[i][word] == 0 && std::memcmp(region.first + 4 * word, old, 4) != 0)
          throw unseen(region.describe(region.first + 4 * word) + " changes with no store that can be seen");
      }
    }
  }

  // These costs are rough: the point is that each is as dear as a launch, or dearer.
  void note(emulator::HostCall call, size_t bytes, const void* /*to*/, const void* /*from*/) override {
    using emulator::HostCall;
    if (!counting) return;
    const auto add = [&](const char* name, double time) {
      step_.hostCalls.push_back({name, call_.file, time});
    };
    if (call == HostCall::kCopyToHost && !call_.title.empty())
      throw unseen("it copies device memory to the host, whose work cannot be seen");
    if (call == HostCall::kAllocate) add("cudaMalloc", 5);
    if (call == HostCall::kFree) add("cudaFree", 10);
    if (call == HostCall::kWait) add("cudaDeviceSynchronize", 6);
    if (call == HostCall::kFill) add("cudaMemset", kLaunchMicroseconds + double(bytes) / 1e6);
    if (call == HostCall::kCopyOnDevice) add("cudaMemcpy", kLaunchMicroseconds + double(bytes) / 1e6);
    if (call == HostCall::kCopyToDevice) add("cudaMemcpy", 5 + double(bytes) / 1e4);
  }

  double microsecondsSoFar() const override { return microseconds(step_, card_); }

  // With each site's counts added to those of its source line.
  Step finish() {
    std::vector<const void*> addresses;
    for (const Kernel& kernel : step_.kernels) {
      for (const auto& [address, counts] : kernel.sites) addresses.push_back(address);
    }
    const std::vector<std::string> places = emulator::sourceLines(addresses);
    auto place = places.begin();
    for (Kernel& kernel : step_.kernels) {
      for (const auto& [address, counts] : kernel.sites) {
        const size_t colon = place->rfind(':');
        const bool known = colon != std::string::npos;
        const int number = known ? int(std::strtol(place->c_str() + colon + 1, nullptr, 10)) : 0;
        if (known || counts.sectors() + counts.conflicts() > 0)
          kernel.lines[{known ? place->substr(0, colon) : kernel.file, number}] += counts;
        ++place;
      }
    }
    return step_;
  }

 private:
  static Error unseen(const std::string& cause) {
    return {Fault::kFailed, "it cannot be analysed: " + cause};
  }

  // Blocks go to the multiprocessors in turn. All the sums are of whole numbers, so their order does not
  // matter.
  Kernel trace(const Setting& setting) const {
    Kernel kernel{setting.launch.kernel, call_.title, call_.file, setting.launch.grid, setting.launch.block};
    kernel.isProduct = call_.isProduct;
    std::vector<Work> multiprocessors(card_.multiprocessors);
    std::unordered_map<uintptr_t, int64_t> atomicTurns;
    std::pair<double, int> slowest{-1, 0};
    std::mutex mutex;
    emulator::forEachBlock(setting.launch, [&](int index) {
      const BlockTrace block(setting, index);
      const std::lock_guard<std::mutex> lock(mutex);
      kernel.sharedBytes = std::max(kernel.sharedBytes, block.sharedBytes());
      for (const auto& [address, site] : block.sites) {
        kernel.sites[address] += site.counts;
        kernel.counts += site.counts;
      }
      for (const auto& [sector, turns] : block.atomicTurns) atomicTurns[sector] += turns;
      for (const WarpTrace& warp : block.warps) {
        multiprocessors[index % multiprocessors.size()] += warp.work;
        if (const std::pair own{cyclesAlone(warp.work), -index}; own > slowest) {
          slowest = own;
          kernel.slowestWarp = warp.work;
        }
      }
    });
    for (const Work& work : multiprocessors) {
      Work::forEachMember([&](const char*, double Work::*member) {
        kernel.busiestMultiprocessor.*member = std::max(kernel.busiestMultiprocessor.*member, work.*member);
      });
    }
    for (const auto& [sector, turns] : atomicTurns)
      kernel.mostAtomicsOnASector = std::max(kernel.mostAtomicsOnASector, double(turns));
    return kernel;
  }

  const Card& card_;
  const std::unordered_map<const void*, int> multiplies_ = findMultiplies();
  Step step_;
  Call call_{};
  size_t bytesRead_ = 0;
};

}  // namespace mlp::analysis
