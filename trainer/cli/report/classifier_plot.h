// eval's chart of a classifier: its confusion matrix, ROC curve and calibration.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "../../api/ranking.h"
#include "plots.h"

namespace mlp::cli {
namespace plots {

// A unit square with its diagonal. The points are in those units.
inline void drawInSquare(svg::Picture& picture, svg::Point corner, const std::string& title,
                         const std::string& across, const std::string& up, std::vector<svg::Point> points,
                         bool dots) {
  const svg::Axis x({0, 1}, corner.x, corner.x + kPanel);
  const svg::Axis y({0, 1}, corner.y + kPanel, corner.y);
  x.drawAcross(picture, corner.y, corner.y + kPanel, across);
  y.drawUp(picture, corner.x, corner.x + kPanel, up);
  picture.text({corner.x + kPanel / 2, corner.y - 12}, title);
  picture.line({{x.pixel(0), y.pixel(0)}, {x.pixel(1), y.pixel(1)}}, svg::kInk);
  for (svg::Point& point : points) {
    point = {x.pixel(point.x), y.pixel(point.y)};
    if (dots) picture.dot(point, 3, svg::kBlue);
  }
  picture.line(points, svg::kBlue, 1.8);
}

// `yes` names what the chances are chances of. Without it they are those of the likeliest of many classes.
inline void drawChances(svg::Picture& picture, double top, const Chances& chances, const std::string& yes) {
  constexpr size_t kBins = 10;
  std::vector<svg::Point> bins(kBins, {0, 0});
  std::vector<double> counts(kBins);
  for (const auto& [chance, came] : chances) {
    const size_t bin = std::min(size_t(chance * kBins), kBins - 1);
    bins[bin] = {bins[bin].x + chance, bins[bin].y + double(came)};
    ++counts[bin];
  }
  std::vector<svg::Point> points;
  for (size_t bin = 0; bin < kBins; ++bin) {
    if (counts[bin] > 0) points.push_back({bins[bin].x / counts[bin], bins[bin].y / counts[bin]});
  }
  drawInSquare(picture, {kMargin, top}, "Calibration",
               "predicted probability of " + (yes.empty() ? "the likeliest class" : yes),
               "share that came true", points, true);
  if (yes.empty()) return;

  const std::vector<RocPoint> curve = rocCurve(chances);
  const auto [noes, yeses] = curve.back();
  points.clear();
  for (size_t i = 0; noes * yeses > 0 && i < curve.size(); ++i) {
    if (i % ceilDiv(curve.size(), kMostMarks) == 0 || i + 1 == curve.size())
      points.push_back({curve[i].noes / noes, curve[i].yeses / yeses});
  }
  drawInSquare(picture, {2 * kMargin + kPanel, top}, "ROC curve", "false positive rate", "true positive rate",
               points, false);
}

}  // namespace plots

// `counts` is keyed by (true class, predicted class). A cell's shade is its share of its row.
// With labels there are no classes, and so no matrix. Under it come the curves.
inline std::string classifierSvg(const std::map<std::pair<int, int>, int>& counts,
                                 const std::vector<std::string>& classes, const Chances& chances,
                                 const std::string& title) {
  using namespace plots;
  const double curvesWidth = (classes.size() > 2 ? 1 : 2) * (kMargin + kPanel) + 30;
  if (classes.empty()) {
    svg::Picture picture(curvesWidth, kTop + kPanel + 55, title);
    drawChances(picture, kTop, chances, "a label");
    return picture.finished();
  }
  constexpr size_t kLabelCharacters = 24;
  std::vector<int> rowTotals(classes.size());
  for (const auto& [cell, count] : counts) rowTotals[cell.first] += count;
  const double digits = double(std::to_string(*std::max_element(rowTotals.begin(), rowTotals.end())).size());
  const bool legible = classes.size() <= 100;
  const double count = double(classes.size());
  const double cell = legible ? std::max(svg::kCharacterWidth * digits + 10, 280 / count) : 1000 / count;
  const double labels = legible ? plots::labelWidth(classes, kLabelCharacters) : 0;
  const bool upright = labels < cell;
  const double left = labels + 48;
  const double top = 44;
  const double side = cell * count;
  const double below = top + side + (upright ? 14 : labels) + 26;

  svg::Picture picture(std::max(left + side + 48, curvesWidth), below + 40 + kPanel + 55, title);
  drawChances(picture, below + 40, chances,
              classes.size() == 2 ? abridged(classes[1], kLabelCharacters) : "");
  picture.box({left, top}, side, side, "#f6f8fb");
  for (const auto& [place, rows] : counts) {
    const double share = std::sqrt(double(rows) / rowTotals[place.first]);  // the root shows rare mistakes
    const auto shade = [&](int light, int dark) { return unsigned(light + (dark - light) * share); };
    const svg::Point corner{left + cell * place.second, top + cell * place.first};
    picture.box(corner, cell, cell, format("#%02x%02x%02x", shade(246, 20), shade(248, 80), shade(251, 160)));
    if (!legible) continue;
    picture.text({corner.x + cell / 2, corner.y + cell / 2}, std::to_string(rows),
                 {"middle", share > 0.65 ? "white" : svg::kInk});
  }
  for (size_t i = 0; legible && i < classes.size(); ++i) {
    const std::string label = abridged(classes[i], kLabelCharacters);
    const double middle = cell * (double(i) + 0.5);
    picture.text({left - 8, top + middle}, label, {"end"});
    picture.text({left + middle, top + side + (upright ? 14 : 8)}, label,
                 upright ? svg::TextStyle() : svg::TextStyle{"end", svg::kInk, 12, -90});
  }
  picture.text({18, top + side / 2}, "true class", {"middle", svg::kInk, 12, -90});
  picture.text({left + side / 2, below}, "predicted class");
  return picture.finished();
}

}  // namespace mlp::cli
