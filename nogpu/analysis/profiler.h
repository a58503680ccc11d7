// Follows a program's launches, and whatever else it asks of CUDA.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "../emulator/reach.h"
#include "sample.h"

namespace mlp::analysis {

class Profiler : public emulator::Profiler {
 public:
  explicit Profiler(const Card& card) : card_(card), cache_(card) {}

  Profile profile;

  // The more launches a kernel has had, the fewer of its blocks are traced. After many that were alike, the
  // blocks only count their steps, and the last trace serves for as long as those stay the same.
  void run(const emulator::Launch& launch, const emulator::Argument* arguments, size_t count) override {
    constexpr double kFirstBudget = 300'000, kLeastBudget = 2000;
    constexpr int kAlwaysTraced = 16;
    const emulator::Reach reach(launch, arguments, count);
    const int earlier = launchesOfKernels_[launch.kernel]++;
    const uint64_t key = keyOf(launch, arguments, count, reach.all);
    if (alike_.size() > 256 && alike_.count(key) == 0) alike_.clear();
    Alike& alike = alike_[key];
    const bool isTraced = ++alike.launches <= kAlwaysTraced || !alike.isSteady || alike.copies != copies_;
    const double budget = std::max(kFirstBudget / std::pow(1 + earlier / 2, 2), kLeastBudget);
    Sampler sampler = runBlocks(launch, reach.all, isTraced ? budget : 0);

    double steps = 0;
    for (const BlockSteps& block : sampler.steps) steps += block.sum;
    alike.isSteady = std::exchange(alike.steps, steps) == steps;
    if (isTraced) alike.sample = std::move(sampler.sample), alike.copies = copies_;
    Kernel& kernel = record(launch, reach.all, alike.sample, sampler.steps);
    if (!isTraced) kernel.tracedBlocks = 0;
  }

  // These costs are rough. A copy between the host and the device is taken to move 10 GB/s.
  void note(emulator::HostCall call, size_t bytes, const void* to, const void* from) override {
    using emulator::HostCall;
    const auto add = [&](const char* name, double time) { profile.hostCalls.push_back({name, "", time}); };
    if (call == HostCall::kAllocate) return add("cudaMalloc", 5);
    if (call == HostCall::kFree) return add("cudaFree", 10);
    if (call == HostCall::kWait) return add("cudaDeviceSynchronize", 6);
    if (call == HostCall::kFill)
      add("cudaMemset", kLaunchMicroseconds + dramMicroseconds(double(bytes), card_));
    if (call == HostCall::kCopyOnDevice)
      add("cudaMemcpy", kLaunchMicroseconds + dramMicroseconds(2.0 * double(bytes), card_));
    if (call == HostCall::kCopyToDevice || call == HostCall::kCopyToHost)
      add("cudaMemcpy", 5 + double(bytes) / 1e4);
    copies_ += int(call == HostCall::kCopyToDevice);
    microseconds_ += profile.hostCalls.back().microseconds;
    cache_.touch(from, bytes);
    cache_.touch(to, bytes);
  }

  double microsecondsSoFar() const override {
    hasBeenAsked_ = true;
    return microseconds_;
  }
  bool hasBeenAsked() const { return hasBeenAsked_; }

 protected:
  Sampler runBlocks(const emulator::Launch& launch, const std::vector<Region>& global, double budget,
                    std::function<void(const Request&)> onStore = {}) {
    const Kernel shape{"", "", launch.grid, launch.block, launch.sharedBytes};
    const double warps = occupancy(shape, card_) * card_.multiprocessors * card_.mostWarps;
    const CacheShares shares{l1Bytes(shape, card_) * multiprocessorsUsed(shape, card_) / warps,
                             L2Cache::usableBytes(card_) / warps,
                             waves(shape, card_) > 2 ? size_t(l1Bytes(shape, card_) / 2) : 0};
    emulator::Launch inlined = launch;  // the form in which all its functions are one
    if (bestIsa() != Isa::kScalar) inlined.body = launch.bodyWithFma;
    // One block may take several times the budget. Of warps that are longer still, the beginning has to do.
    const double mostEvents = std::clamp(4 * budget / shape.warpsPerBlock(), 1e3, std::max(budget, 1e3));
    return {{inlined, global, code_, shares, mostEvents, std::move(onStore)}, budget};
  }

  Kernel& record(const emulator::Launch& launch, const std::vector<Region>& global, const Sample& sample,
                 const std::vector<BlockSteps>& steps) {
    if (sample.sharedBytes > card_.mostSharedBytes()) {
      throw Error(Fault::kFailed,
                  format("kernel %s: a block uses %zu bytes of shared memory, and the %s allows %zu",
                         launch.kernel, sample.sharedBytes, card_.name, card_.mostSharedBytes()));
    }
    Kernel& kernel =
        profile.kernels.emplace_back(Kernel{launch.kernel, launch.kernel, launch.grid, launch.block});
    kernel.tracedBlocks = sample.blocks;
    kernel.dram = cache_.serve(sample.describe(kernel, steps, global, card_),
                               reinterpret_cast<const void*>(launch.body));
    microseconds_ += microseconds(kernel, card_);
    return kernel;
  }

 private:
  // Launches of one kernel, with the same shape, buffers and integers.
  struct Alike {
    int launches = 0;
    double steps = 0;  // of the last
    bool isSteady = false;
    int64_t copies = 0;  // from the host, before the sample was taken
    Sample sample;
  };

  static uint64_t keyOf(const emulator::Launch& launch, const emulator::Argument* arguments, size_t count,
                        const std::vector<Region>& global) {
    uint64_t key = uintptr_t(launch.body);
    const auto add = [&](uint64_t part) { key = mix(key + part); };
    for (const emulator::Dim3 size : {launch.grid, launch.block}) add(size.x), add(size.y), add(size.z);
    add(launch.sharedBytes);
    add(uintptr_t(launch.function));
    for (const Region& region : global) add(region.serial);
    for (const emulator::Argument* each = arguments; each < arguments + count; ++each)
      add(each->extent + std::hash<std::string_view>()({static_cast<const char*>(each->bytes), each->size}));
    return key;
  }

  const Card& card_;
  Code code_;
  L2Cache cache_;
  double microseconds_ = 0;
  mutable bool hasBeenAsked_ = false;
  int64_t copies_ = 0;
  std::map<std::string, int> launchesOfKernels_;
  std::map<uint64_t, Alike> alike_;
};

}  // namespace mlp::analysis
