// A profile's launches and host calls, gathered so that those which are alike are reported once.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "estimate.h"

namespace mlp::analysis {

inline std::string shapeOf(emulator::Dim3 size) {
  return std::to_string(size.x) + (size.y * size.z > 1 ? format(" x %u", size.y) : "") +
         (size.z > 1 ? format(" x %u", size.z) : "");
}

// The launches of one kernel with one shape, which take about as long.
struct Launches {
  const Kernel* last = nullptr;
  std::vector<size_t> numbers;  // counted from 1
  double microseconds = 0;      // of all
};

struct HostCalls {
  HostWork sum;
  int count = 0;
};

struct Summary {
  const Profile& profile;
  const Card& card;
  std::string subject;             // "step" or "program"
  std::vector<Launches> launches;  // in the order of their first
  std::vector<HostCalls> hostCalls;
  double kernelMicroseconds = 0;
  double microseconds = 0;

  Summary(const Profile& whole, const Card& chosen, std::string name)
      : profile(whole), card(chosen), subject(std::move(name)) {
    std::multimap<std::string, size_t> groups;
    for (const Kernel& kernel : profile.kernels) {
      const double time = analysis::microseconds(kernel, card);
      // A launch through a pointer has that pointer's name, so the lines tell kernels apart.
      const std::string key = kernel.lines.rbegin()->first.text() + kernel.call + kernel.name +
                              shapeOf(kernel.grid) + "," + shapeOf(kernel.block);
      auto [group, end] = groups.equal_range(key);
      while (group != end && !isNear(launches[group->second], time)) ++group;
      if (group == end) group = groups.emplace(key, launches.size()), launches.emplace_back();
      Launches& alike = launches[group->second];
      alike.last = &kernel;
      alike.numbers.push_back(&kernel - profile.kernels.data() + 1);
      alike.microseconds += time;
      kernelMicroseconds += time;
    }
    microseconds = kernelMicroseconds;
    for (const HostWork& call : profile.hostCalls) {
      auto alike = std::find_if(hostCalls.begin(), hostCalls.end(), [&](const HostCalls& calls) {
        return calls.sum.name == call.name && calls.sum.file == call.file;
      });
      if (alike == hostCalls.end()) alike = hostCalls.insert(alike, HostCalls{{call.name, call.file, 0}});
      ++alike->count;
      alike->sum.microseconds += call.microseconds;
      microseconds += call.microseconds;
    }
  }

  // Those that take most time, still in their order.
  std::vector<const Launches*> longest() const {
    constexpr size_t kMostShown = 24;
    std::vector<const Launches*> shown;
    shown.reserve(launches.size());
    for (const Launches& each : launches) shown.push_back(&each);
    std::stable_sort(shown.begin(), shown.end(),
                     [](const Launches* a, const Launches* b) { return a->microseconds > b->microseconds; });
    shown.resize(std::min(shown.size(), kMostShown));
    std::sort(shown.begin(), shown.end());
    return shown;
  }

 private:
  static bool isNear(const Launches& group, double time) {
    return std::abs(std::log(time * double(group.numbers.size()) / group.microseconds)) < 0.2;
  }
};

}  // namespace mlp::analysis
