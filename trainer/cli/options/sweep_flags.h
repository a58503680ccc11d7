// From sweep's flags, with their lists and ranges, to the settings of each of its models.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "../../api/setup.h"
#include "base/files.h"
#include "requests.h"

namespace mlp::cli {

inline void checkModelCount(double models) {
  if (models > kMostModels)
    throw badUsage(format("a sweep may have at most %d models; shorten its lists", kMostModels));
}

inline std::vector<std::string> alternatives(const Options& options, const std::string& flag) {
  std::vector<std::string> values;
  for (const std::string& part : options.list(flag)) {
    const size_t dots = part.find("..");
    if (part.empty()) throw options.badValue(flag, "a list with no empty entry");
    if (dots == std::string::npos || flag == "--init") {
      values.push_back(part);
      continue;
    }
    const auto first = wholeNumber<uint64_t>(part.substr(0, dots));
    const auto last = wholeNumber<uint64_t>(part.substr(dots + 2));
    if (!first || !last || *first > *last)
      throw options.badValue(flag,
                             "a range of whole numbers that rises, such as 1..8, or a list with commas");
    checkModelCount(double(values.size()) + double(*last - *first) + 1);
    for (uint64_t offset = 0; offset <= *last - *first; ++offset)
      values.push_back(std::to_string(*first + offset));
  }
  if (std::set(values.begin(), values.end()).size() < values.size())
    throw options.badValue(flag, "each value once");
  return values;
}

inline SweepGrid sweepGrid(const Options& options) {
  SweepGrid grid;
  for (const OptionInfo& option : allOptions()) {
    const std::string& flag = option.flag;
    if (!option.belongsTo(Command::kSweep) || !option.sweepable() || !options.has(flag)) continue;
    if (flag == "--init" && pathExists(options.text(flag))) continue;  // a file's name may hold a comma
    const std::vector<std::string> values = alternatives(options, flag);
    if (values.size() == 1 && values[0] == options.text(flag)) continue;
    checkModelCount(double(grid.size) * double(values.size()));
    grid.size *= int(values.size());
    grid.axes.push_back({flag, values});
  }
  return grid;
}

inline SweepCommand sweepCommand(const Options& options) {
  SweepCommand command;
  command.folder = options.required("--out");
  readFiles(options, command);
  command.namesGpu = options.text("--device").find(':') != std::string::npos;
  command.grid = sweepGrid(options);

  Options single = options;  // the command line that would train one model alone
  for (int model = 0; model < command.grid.size; ++model) {
    const std::vector<std::string> values = command.grid.values(model);
    for (size_t axis = 0; axis < values.size(); ++axis)
      single.set(command.grid.axes[axis].flag, values[axis]);
    command.request = requestOf(single);
    command.settings.push_back(command.request.settings);
    checkSettings(command.settings.back());
    if (command.settings.back().task() != command.settings.front().task())
      throw badUsage(
          "--loss mse predicts numbers, bce labels and the other losses classes, so one sweep cannot rank "
          "both");
    if (const Loss loss = command.settings.back().loss.value_or(Loss::kMse),
        first = command.settings.front().loss.value_or(loss);
        targetScaleOf(loss) != targetScaleOf(first) ||
        (loss == Loss::kQuantile) != (first == Loss::kQuantile))
      throw badUsage(
          format("--loss %s and %s need the target prepared differently, so give each a sweep of its own",
                 kLossNames[int(first)], kLossNames[int(loss)]));
    if (single.has("--init")) command.inits.push_back(command.request.init);
  }
  if (command.request.data.hasOwnValidation()) return command;
  command.request.validation = command.request.validation.value_or(kDefaultValidation);
  if (command.request.validation == 0)
    throw badUsage("a sweep ranks its models on held-out rows, so --validation must be above 0");
  return command;
}

}  // namespace mlp::cli
