// A profile as text, as JSON and as a picture.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "base/outputs.h"
#include "base/svg.h"
#include "advice.h"

namespace mlp::analysis {

inline double rounded(double value) { return std::round(1000 * value) / 1000; }

inline bool isWorthALine(const Counts& counts) {
  return counts.sectors() + counts.sharedLoads + counts.sharedStores + counts.atomics + counts.divergences >
         0;
}

inline std::string rowOf(const std::string& title, int width, const Counts& counts) {
  const auto cell = [](double applies, double number) { return applies > 0 ? format("%.0f", number) : "-"; };
  return format("    %-*s %9s %9s %8s %8s %9s %9s %9s %9s %4.0f%%\n", width, title.c_str(),
                cell(counts.globalLoads, counts.loadSectors).c_str(),
                cell(counts.globalLoads, counts.idealLoadSectors).c_str(),
                cell(counts.globalStores, counts.storeSectors).c_str(),
                cell(counts.globalStores, counts.idealStoreSectors).c_str(),
                cell(counts.sharedLoads, counts.loadConflicts).c_str(),
                cell(counts.sharedStores, counts.storeConflicts).c_str(),
                cell(counts.atomics, counts.atomicConflicts).c_str(),
                cell(counts.divergences, counts.divergences).c_str(), 100 * counts.activeShare());
}

inline std::string tableOf(const Kernel& kernel) {
  int width = 14;
  for (const auto& [line, counts] : kernel.lines) width = std::max(width, int(line.text().size()));
  std::string text = format("    %*s %19s %17s %19s %9s %9s %5s\n", width, "", "sectors loaded",
                            "sectors stored", "bank conflicts", "atomic", "divergent", "lanes");
  text += format("    %*s %9s %9s %8s %8s %9s %9s %9s %9s %5s\n", width, "", "all", "ideal", "all", "ideal",
                 "loads", "stores", "conflicts", "branches", "busy");
  for (const auto& [line, counts] : kernel.lines)
    text += isWorthALine(counts) ? rowOf(line.number > 0 ? line.text() : "elsewhere", width, counts) : "";
  return text + rowOf("whole launch", width, kernel.counts);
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

inline std::string listOf(const std::vector<size_t>& launches) {
  constexpr size_t kMostListed = 6;
  std::vector<std::string> numbers;
  for (size_t i = 0; i < std::min(launches.size(), kMostListed); ++i)
    numbers.push_back(std::to_string(launches[i]));
  return (launches.size() > 1 ? "launches " : "launch ") + joined(numbers, ", ") +
         (launches.size() > kMostListed ? format(" and %zu more", launches.size() - kMostListed) : "");
}

inline std::string titleOf(const HostCalls& calls) {
  return (calls.count > 1 ? format("%d x ", calls.count) : "") + calls.sum.name +
         (calls.sum.file.empty() ? "" : " in " + calls.sum.file);
}

inline std::string asText(const Launches& alike, const Card& card) {
  const Kernel& kernel = *alike.last;
  const double time = alike.microseconds / double(alike.numbers.size());
  std::string text = format("\n%2zu. %s: %.1f us", alike.numbers[0], kernel.call.c_str(), time);
  if (alike.numbers.size() > 1) text += " in each of " + listOf(alike.numbers);
  text += "\n    " + (kernel.name == kernel.call ? "Grid " : kernel.name + ", grid ");
  text += format("%s, block %s, %zu bytes of shared memory\n", shapeOf(kernel.grid).c_str(),
                 shapeOf(kernel.block).c_str(), kernel.sharedBytes);
  text += format("    It fills %.3g%% of the card, on %d of %d multiprocessors. Its limit is %s.\n",
                 100 * occupancy(kernel, card), multiprocessorsUsed(kernel, card), card.multiprocessors,
                 time < 2 * kLaunchMicroseconds ? "the launch itself" : Limits(kernel, card).largest().title);
  if (kernel.dram.readBytes + kernel.dram.writtenBytes >= 1e5) {
    text += format("    It reads %.1f MB from DRAM, and writes %.1f MB.\n", kernel.dram.readBytes / 1e6,
                   kernel.dram.writtenBytes / 1e6);
  }
  if (kernel.tracedBlocks < kernel.blocks())
    text += "    The counts are scaled up from a sample of its blocks.\n";
  return text + tableOf(kernel);
}

inline std::string asText(const Summary& summary, const std::vector<Advice>& advice) {
  std::string text = format("The %s, as the %s would run it. docs/analysis.md explains each column.\n",
                            summary.subject.c_str(), summary.card.name);
  const size_t count = summary.profile.kernels.size();
  size_t left = count;
  for (const Launches* alike : summary.longest())
    text += asText(*alike, summary.card), left -= alike->numbers.size();
  if (left > 0) text += format("\n    %zu shorter launches are left out here; the JSON has each.\n", left);
  if (!summary.hostCalls.empty()) text += "\n";
  for (const HostCalls& calls : summary.hostCalls)
    text += format("    %s: %.1f us\n", titleOf(calls).c_str(), calls.sum.microseconds);

  text += format("\nEstimated %s: %.1f us, ", summary.subject.c_str(), summary.microseconds);
  if (!summary.hostCalls.empty()) text += format("of which %.1f us ", summary.kernelMicroseconds);
  text += format("in %zu launch%s.\n", count, count == 1 ? "" : "es");
  text += advice.empty() ? "No change that is known here would gain much.\n" : "\nWhat would gain most:\n";
  for (const Advice& each : advice) {
    text += format("%2td. About %.1f us, in %s", &each - advice.data() + 1, each.gain, each.place.c_str()) +
            (each.launches.empty() ? "" : ", " + listOf(each.launches)) + ":\n" + wrapped(each.text, "    ");
  }
  return text;
}

template <class Numbers>
Json withNumbers(Json json, const Numbers& numbers) {
  Numbers::forEachMember([&](const char* name, double Numbers::*member) {
    if (*name != '\0') json.set(name, int64_t(std::llround(numbers.*member)));
  });
  return json;
}

inline Json withCounts(Json json, const Counts& counts) {
  json = withNumbers(std::move(json), counts);
  json.set("lanes_busy", rounded(counts.activeShare()));
  return json;
}

inline Json asJson(const Kernel& kernel, const Card& card) {
  Json::Array lines;
  for (const auto& [line, counts] : kernel.lines) {
    if (isWorthALine(counts))
      lines.push_back(withCounts(Json::object({{"file", line.file}, {"line", line.number}}), counts));
  }
  const Limits limits(kernel, card);
  Json times = Json::object();
  for (const Limits::Limit& limit : limits.all)
    times.set(limit.key, rounded(limit.cycles / (1000 * card.gigahertz)));
  const auto sides = [](emulator::Dim3 size) { return std::vector{size.x, size.y, size.z}; };
  return withCounts(Json::object({{"name", kernel.name},
                                  {"call", kernel.call},
                                  {"estimated_us", rounded(microseconds(kernel, card))},
                                  {"limit", limits.largest().key},
                                  {"limits_us", times},
                                  {"grid", sides(kernel.grid)},
                                  {"block", sides(kernel.block)},
                                  {"shared_bytes", kernel.sharedBytes},
                                  {"multiprocessors_used", multiprocessorsUsed(kernel, card)},
                                  {"occupancy", rounded(occupancy(kernel, card))},
                                  {"waves", waves(kernel, card)},
                                  {"traced_blocks", kernel.tracedBlocks},
                                  {"dram_read_bytes", int64_t(std::llround(kernel.dram.readBytes))},
                                  {"dram_written_bytes", int64_t(std::llround(kernel.dram.writtenBytes))}}),
                    kernel.counts)
      .set("typical_warp", withNumbers(Json::object(), kernel.typicalWarp))
      .set("slowest_warp", withNumbers(Json::object(), kernel.slowestWarp))
      .set("busiest_multiprocessor", withNumbers(Json::object(), kernel.busiestMultiprocessor))
      .set("lines", lines);
}

inline Json asJson(const Summary& summary, const std::vector<Advice>& advice) {
  Json::Array kernels, hostCalls, changes;
  for (const Kernel& kernel : summary.profile.kernels) kernels.push_back(asJson(kernel, summary.card));
  for (const HostWork& call : summary.profile.hostCalls)
    hostCalls.push_back(Json::object(
        {{"name", call.name}, {"file", call.file}, {"estimated_us", rounded(call.microseconds)}}));
  for (const Advice& each : advice) {
    changes.push_back(Json::object({{"kind", each.kind},
                                    {"place", each.place},
                                    {"launches", each.launches},
                                    {"gain_us", rounded(each.gain)},
                                    {"text", each.text}}));
  }
  Json json = Json::object({{"card", summary.card.name},
                            {"estimated_us", rounded(summary.microseconds)},
                            {"kernels_us", rounded(summary.kernelMicroseconds)}});
  json.set("kernels", std::move(kernels)).set("host_calls", std::move(hostCalls)).set("advice", changes);
  return json;
}

// A timeline, with a row for the launches of each kind. A program's copies would dwarf them, so only a step's
// host calls are drawn.
inline std::string asSvg(const Summary& summary) {
  constexpr double kLeft = 270, kRight = 760, kTop = 64, kRow = 26;
  const std::vector<const Launches*> shown = summary.longest();
  std::vector<HostCalls> hostCalls;
  double total = summary.kernelMicroseconds;
  for (const HostCalls& calls : summary.hostCalls) {
    if (!calls.sum.file.empty()) total += hostCalls.emplace_back(calls).sum.microseconds;
  }
  const double bottom = kTop + kRow * double(shown.size() + hostCalls.size());
  svg::Picture picture(1120, bottom + 50,
                       format("The %s's launches on the %s: about %.1f us", summary.subject.c_str(),
                              summary.card.name, total));
  const svg::Axis time({0, std::max(total, 1.0)}, kLeft, kRight);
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
  for (const Launches* alike : shown) {
    const Kernel& kernel = *alike->last;
    const size_t count = alike->numbers.size();
    bar(double(count) * kLaunchMicroseconds, "#aaaaaa");
    bar(alike->microseconds - double(count) * kLaunchMicroseconds, svg::kBlue);
    label((count > 1 ? format("%zu x ", count) : "") + kernel.call,
          format("%.1f us, fills %.3g%%, %.1f x ideal sectors, %.0f conflicts", alike->microseconds,
                 100 * occupancy(kernel, summary.card),
                 kernel.counts.sectors() / std::max(kernel.counts.idealSectors(), 1.0),
                 kernel.counts.conflicts()));
  }
  for (const HostCalls& calls : hostCalls) {
    bar(calls.sum.microseconds, svg::kOrange);
    label(titleOf(calls), format("%.1f us", calls.sum.microseconds));
  }
  return picture.finished();
}

// Writes the files that were asked for, and returns the text.
inline std::string report(const Summary& summary, const NamedFile& json, const NamedFile& picture) {
  const std::vector<Advice> advice = Adviser(summary).best(3);
  if (json.given()) writeJson(json, asJson(summary, advice));
  if (picture.given()) writeFile(picture.path, asSvg(summary));
  return asText(summary, advice);
}

}  // namespace mlp::analysis
