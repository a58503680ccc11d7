// The charts behind --plot.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "../../model/run.h"
#include "base/svg.h"

namespace mlp::cli {
namespace plots {

constexpr double kMargin = 90;  // left of a panel, for its numbers and name
constexpr double kPanel = 340;
constexpr double kTop = 60;
constexpr double kBottom = 320;
constexpr size_t kMostMarks = 2000;
constexpr size_t kWorstMarks = 20;

struct Curve {
  std::string name;
  const char* colour;
  std::vector<double> values;  // one for each epoch
};

inline void drawCurves(svg::Picture& picture, double left, const std::string& quantity,
                       const std::vector<Curve>& curves, int bestEpoch) {
  const size_t epochs = curves.front().values.size();
  std::vector<double> all;
  for (const Curve& curve : curves) all.insert(all.end(), curve.values.begin(), curve.values.end());
  const svg::Axis x({0, double(epochs)}, left, left + kPanel, 1);
  const svg::Axis y(all, kBottom, kTop);
  x.drawAcross(picture, kTop, kBottom,
               bestEpoch > 0 ? format("epoch (the weights of epoch %d were kept)", bestEpoch) : "epoch");
  y.drawUp(picture, left, left + kPanel, quantity);
  if (bestEpoch > 0) picture.line({{x.pixel(bestEpoch), kTop}, {x.pixel(bestEpoch), kBottom}}, svg::kInk);
  double legend = left;
  for (const Curve& curve : curves) {
    std::vector<svg::Point> points;
    for (size_t epoch = 0; epoch < epochs; epoch += ceilDiv(epochs, kMostMarks)) {
      points.push_back({x.pixel(double(epoch + 1)), y.pixel(curve.values[epoch])});
      if (epochs <= 50) picture.dot(points.back(), 2.5, curve.colour);
    }
    picture.line(points, curve.colour, 1.8);
    picture.line({{legend, kTop - 14}, {legend + 18, kTop - 14}}, curve.colour, 2.5);
    picture.text({legend + 24, kTop - 14}, curve.name, {"start"});
    legend += 100;
  }
}

// The room that the longest of some labels needs.
inline double labelWidth(const std::vector<std::string>& labels, size_t mostCharacters) {
  size_t longest = 1;
  for (const std::string& label : labels) longest = std::max(longest, abridged(label, mostCharacters).size());
  return svg::kCharacterWidth * double(longest);
}

}  // namespace plots

// The losses by epoch and, where there were validation rows, their `metric` beside it.
inline std::string learningCurvesSvg(const Run& run, const std::string& title, const std::string& loss,
                                     const std::string& metric) {
  using namespace plots;
  std::vector<Curve> losses{{"training", svg::kBlue, {}}, {"validation", svg::kOrange, {}}};
  Curve scores = losses.back();
  for (const EpochRecord& epoch : run.epochs) {
    losses[0].values.push_back(epoch.trainLoss);
    if (!epoch.validation) continue;
    losses[1].values.push_back(epoch.validation->loss);
    scores.values.push_back(epoch.validation->metric);
  }
  const bool validated = !run.epochs.empty() && scores.values.size() == run.epochs.size();
  if (!validated) losses.pop_back();
  svg::Picture picture((validated ? 2 : 1) * (kMargin + kPanel) + 30, kBottom + 55, title);
  drawCurves(picture, kMargin, loss, losses, run.bestEpoch);
  if (validated) drawCurves(picture, 2 * kMargin + kPanel, metric, {scores}, run.bestEpoch);
  return picture.finished();
}

// A panel for each of the first few targets. Both tables are rows x targets.
inline std::string predictedAgainstTrueSvg(const std::vector<double>& predicted,
                                           const std::vector<double>& truth,
                                           const std::vector<std::string>& targets,
                                           const std::string& title) {
  using namespace plots;
  const size_t rows = truth.size() / targets.size();
  const size_t panels = std::min<size_t>(targets.size(), 4);
  const size_t drawn = std::min(rows, kMostMarks);
  svg::Picture picture(double(panels) * (kMargin + kPanel) + 30, kTop + kPanel + 60, title);
  std::vector<std::string> omissions;
  if (drawn < rows)
    omissions.push_back(format("%zu of %zu rows, with the %zu worst", drawn, rows, kWorstMarks));
  if (panels < targets.size()) omissions.push_back(format("%zu of %zu targets", panels, targets.size()));
  if (!omissions.empty())
    picture.text({kMargin, kTop + kPanel + 46}, "drawn: " + joined(omissions, "; "),
                 {"start", "#666666", 11});
  for (size_t target = 0; target < panels; ++target) {
    std::vector<double> values;  // true and predicted, in turn
    std::vector<std::pair<double, size_t>> byError;
    for (size_t at = target; at < truth.size(); at += targets.size())
      byError.emplace_back(-std::fabs(truth[at] - predicted[at]), at);
    std::sort(byError.begin(), byError.end());
    for (size_t i = 0; i < drawn; ++i) {  // evenly through the errors, from the worst
      const size_t at = byError[i < kWorstMarks || rows == drawn ? i : i * rows / drawn].second;
      values.insert(values.end(), {truth[at], predicted[at]});
    }
    const svg::Point corner{kMargin + double(target) * (kMargin + kPanel), kTop - 15};
    const svg::Axis x(values, corner.x, corner.x + kPanel);
    const svg::Axis y(values, corner.y + kPanel, corner.y);
    x.drawAcross(picture, corner.y, corner.y + kPanel, "true " + abridged(targets[target]));
    y.drawUp(picture, corner.x, corner.x + kPanel, "predicted");
    picture.line({{corner.x, corner.y + kPanel}, {corner.x + kPanel, corner.y}}, svg::kInk);
    for (size_t i = 0; i < values.size(); i += 2)
      picture.dot({x.pixel(values[i]), y.pixel(values[i + 1])}, 2.5, svg::kBlue, 0.5);
  }
  return picture.finished();
}

// One setting of a sweep over its seeds, or one column over its shuffles.
struct SettingScores {
  std::string name;
  std::vector<double> scores;  // of the models that did not diverge
  double mean = 0;
  double deviation = 0;
};

// A line for each setting: a dot for `each` of its scores, and their mean with a bar of one deviation.
inline std::string comparisonSvg(const std::vector<SettingScores>& settings, const std::string& title,
                                 const std::string& metric, const std::string& each = "seed") {
  constexpr size_t kLabelCharacters = 100;
  constexpr double kLine = 24;
  constexpr double kWidth = 440;
  std::vector<std::string> names;
  std::vector<double> all;
  for (const SettingScores& setting : settings) {
    names.push_back(setting.name);
    all.insert(all.end(), setting.scores.begin(), setting.scores.end());
    if (!setting.scores.empty())
      all.insert(all.end(), {setting.mean - setting.deviation, setting.mean + setting.deviation});
  }
  const double left = plots::labelWidth(names, kLabelCharacters) + 24;
  const double top = 44;
  const double bottom = top + kLine * double(settings.size());
  svg::Picture picture(left + kWidth + 40, bottom + 72, title);
  const svg::Axis x(all, left, left + kWidth);
  x.drawAcross(picture, top, bottom, metric);
  picture.text({left + kWidth / 2, bottom + 54},
               "blue: each " + each + "; orange: mean and standard deviation", {"middle", "#666666", 11});
  for (size_t i = 0; i < settings.size(); ++i) {
    const SettingScores& setting = settings[i];
    const double y = top + kLine * (double(i) + 0.5);
    picture.text({left - 12, y}, abridged(setting.name, kLabelCharacters), {"end"});
    if (setting.scores.empty()) {
      picture.text({left + 8, y}, "diverged", {"start", "#666666"});
      continue;
    }
    picture.line(
        {{x.pixel(setting.mean - setting.deviation), y}, {x.pixel(setting.mean + setting.deviation), y}},
        svg::kOrange, 2);
    picture.line({{x.pixel(setting.mean), y - 8}, {x.pixel(setting.mean), y + 8}}, svg::kOrange, 2.5);
    for (const double score : setting.scores) picture.dot({x.pixel(score), y}, 3.5, svg::kBlue, 0.55);
  }
  return picture.finished();
}

}  // namespace mlp::cli
