// An analysed step as text, as JSON and as a picture.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/svg.h"
#include "advice.h"

namespace mlp::analysis {

inline double rounded(double value) { return std::round(1000 * value) / 1000; }

inline bool isWorthALine(const Counts& counts) {
  return counts.sectors() + counts.sharedLoads + counts.sharedStores + counts.atomics + counts.divergences >
         0;
}

inline std::string shapeOf(emulator::Dim3 size) {
  return std::to_string(size.x) + (size.y * size.z > 1 ? format(" x %u", size.y) : "") +
         (size.z > 1 ? format(" x %u", size.z) : "");
}

inline std::string rowOf(const std::string& title, const Counts& counts) {
  const auto cell = [](bool applies, int64_t number) { return applies ? std::to_string(number) : "-"; };
  const bool loads = counts.globalLoads > 0, stores = counts.globalStores > 0;
  return format("    %-20s %9s %9s %8s %8s %9s %9s %9s %4.0f%%\n", title.c_str(),
                cell(loads, counts.loadSectors).c_str(), cell(loads, counts.idealLoadSectors).c_str(),
                cell(stores, counts.storeSectors).c_str(), cell(stores, counts.idealStoreSectors).c_str(),
                cell(counts.sharedLoads > 0, counts.loadConflicts).c_str(),
                cell(counts.sharedStores > 0, counts.storeConflicts).c_str(),
                cell(counts.divergences > 0, counts.divergences).c_str(), 100 * counts.activeShare());
}

inline std::string wrapped(const std::string& text, const std::string& indent) {
  std::string out;
  size_t width = 0;
  for (const std::string& word : splitAt(text, ' ')) {
    if (width + word.size() > 96) out += "\n", width = 0;
    out += (width == 0 ? indent : " ") + word;
    width += word.size() + 1;
  }
  return out + "\n";
}

inline std::string asText(const Step& step, const Card& card, const std::vector<Advice>& advice) {
  std::string text =
      format("One fused step, as an %s would run it. docs/analysis.md explains each column.\n", card.name);
  for (const Kernel& kernel : step.kernels) {
    const double time = microseconds(kernel, card);
    text += format("\n%2td. %s: %.1f us\n", &kernel - step.kernels.data() + 1, kernel.call.c_str(), time);
    text += format("    %s, grid %s, block %s, %zu bytes of shared memory\n", kernel.name.c_str(),
                   shapeOf(kernel.grid).c_str(), shapeOf(kernel.block).c_str(), kernel.sharedBytes);
    text += format("    It fills %.2g%% of the card, on %d of %d multiprocessors. Its limit is %s.\n",
                   100 * card.occupancy(kernel), card.multiprocessorsUsed(kernel), card.multiprocessors,
                   time < 2 * kLaunchMicroseconds ? "the launch itself" : Limits(kernel, card).largest());
    text += format("    %-20s %19s %17s %19s %9s %5s\n", "", "sectors loaded", "sectors stored",
                   "bank conflicts", "divergent", "lanes");
    text += format("    %-20s %9s %9s %8s %8s %9s %9s %9s %5s\n", "", "all", "ideal", "all", "ideal", "loads",
                   "stores", "branches", "busy");
    for (const auto& [line, counts] : kernel.lines)
      text += isWorthALine(counts) ? rowOf(line.text(), counts) : "";
    text += rowOf("whole launch", kernel.counts);
  }
  if (!step.hostCalls.empty()) text += "\n";
  for (const HostWork& call : step.hostCalls)
    text += format("    %s in %s: %.1f us\n", call.name.c_str(), call.file.c_str(), call.microseconds);

  text +=
      format("\nEstimated step: %.1f us, in %zu launches.\n", microseconds(step, card), step.kernels.size());
  text += advice.empty() ? "No change that is known here would gain much.\n" : "\nWhat would gain most:\n";
  for (const Advice& each : advice) {
    std::vector<std::string> numbers;
    for (const size_t number : each.launches) numbers.push_back(std::to_string(number));
    const std::string where = numbers.size() > 1 ? ", launches " : numbers.empty() ? "" : ", launch ";
    text += format("%2td. About %.1f us, in %s", &each - advice.data() + 1, each.gain, each.place.c_str()) +
            where + joined(numbers, ", ") + ":\n" + wrapped(each.text, "    ");
  }
  return text;
}

inline Json& withCounts(Json&& json, const Counts& counts) {
  return json.set("global_load_sectors", counts.loadSectors)
      .set("global_store_sectors", counts.storeSectors)
      .set("ideal_load_sectors", counts.idealLoadSectors)
      .set("ideal_store_sectors", counts.idealStoreSectors)
      .set("shared_load_conflicts", counts.loadConflicts)
      .set("shared_store_conflicts", counts.storeConflicts)
      .set("global_loads", counts.globalLoads)
      .set("global_stores", counts.globalStores)
      .set("shared_loads", counts.sharedLoads)
      .set("shared_stores", counts.sharedStores)
      .set("atomics", counts.atomics)
      .set("divergent_branches", counts.divergences)
      .set("lanes_busy", rounded(counts.activeShare()));
}

inline Json asJson(const Work& work) {
  Json json = Json::object();
  Work::forEachMember([&](const char* name, double Work::*member) { json.set(name, int64_t(work.*member)); });
  return json;
}

inline Json asJson(const Kernel& kernel, const Card& card) {
  Json::Array lines;
  for (const auto& [line, counts] : kernel.lines) {
    if (isWorthALine(counts))
      lines.push_back(withCounts(Json::object({{"file", line.file}, {"line", line.number}}), counts));
  }
  const auto sides = [](emulator::Dim3 size) { return std::vector{size.x, size.y, size.z}; };
  return withCounts(Json::object({{"name", kernel.name},
                                  {"call", kernel.call},
                                  {"estimated_us", rounded(microseconds(kernel, card))},
                                  {"grid", sides(kernel.grid)},
                                  {"block", sides(kernel.block)},
                                  {"shared_bytes", kernel.sharedBytes},
                                  {"multiprocessors_used", card.multiprocessorsUsed(kernel)},
                                  {"occupancy", rounded(card.occupancy(kernel))}}),
                    kernel.counts)
      .set("slowest_warp", asJson(kernel.slowestWarp))
      .set("busiest_multiprocessor", asJson(kernel.busiestMultiprocessor))
      .set("lines", lines);
}

inline Json asJson(const Step& step, const Card& card, const std::vector<Advice>& advice) {
  Json::Array kernels, hostCalls, changes;
  for (const Kernel& kernel : step.kernels) kernels.push_back(asJson(kernel, card));
  for (const HostWork& call : step.hostCalls)
    hostCalls.push_back(Json::object(
        {{"name", call.name}, {"file", call.file}, {"estimated_us", rounded(call.microseconds)}}));
  for (const Advice& each : advice) {
    changes.push_back(Json::object({{"kind", each.kind},
                                    {"place", each.place},
                                    {"launches", each.launches},
                                    {"gain_us", rounded(each.gain)},
                                    {"text", each.text}}));
  }
  return Json::object({{"card", card.name},
                       {"estimated_us", rounded(microseconds(step, card))},
                       {"kernels", kernels},
                       {"host_calls", hostCalls},
                       {"advice", changes}});
}

// A timeline, with a row for each launch.
inline std::string asSvg(const Step& step, const Card& card) {
  constexpr double kLeft = 270, kRight = 760, kTop = 64, kRow = 26;
  const double bottom = kTop + kRow * double(step.kernels.size() + step.hostCalls.size());
  const double total = microseconds(step, card);
  svg::Picture picture(1120, bottom + 50, format("One fused step on an %s: about %.1f us", card.name, total));
  const svg::Axis time({0, total}, kLeft, kRight);
  time.drawAcross(picture, kTop, bottom, "estimated microseconds");
  picture.text({kLeft, 48}, "the launch itself", {"start", "#888888"});
  picture.text({kLeft + 120, 48}, "the kernel's work", {"start", svg::kBlue});
  double now = 0;
  double top = kTop;
  const auto bar = [&](double length, const char* colour) {
    picture.box({time.pixel(now), top + 4}, time.pixel(now + length) - time.pixel(now), kRow - 8, colour);
    now += length;
  };
  const auto label = [&](const std::string& name, const std::string& facts) {
    picture.text({kLeft - 10, top + kRow / 2}, name, {"end"});
    picture.text({kRight + 14, top + kRow / 2}, facts, {"start"});
    top += kRow;
  };
  for (const Kernel& kernel : step.kernels) {
    const Counts& counts = kernel.counts;
    bar(kLaunchMicroseconds, "#aaaaaa");
    bar(microseconds(kernel, card) - kLaunchMicroseconds, svg::kBlue);
    label(kernel.call, format("%.1f us, fills %.2g%%, %.1f x ideal sectors, %lld conflicts",
                              microseconds(kernel, card), 100 * card.occupancy(kernel),
                              double(counts.sectors()) / double(std::max<int64_t>(counts.idealSectors(), 1)),
                              static_cast<long long>(counts.conflicts())));
  }
  for (const HostWork& call : step.hostCalls) {
    bar(call.microseconds, svg::kOrange);
    label(call.name + " in " + call.file, format("%.1f us", call.microseconds));
  }
  return picture.finished();
}

}  // namespace mlp::analysis
