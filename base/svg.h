// Just enough SVG for charts: shapes, text, and axes with round ticks.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "spelling.h"

namespace mlp::svg {

constexpr const char* kInk = "#222222";
constexpr const char* kGrid = "#e2e2e2";
constexpr const char* kBlue = "#1f62b4";
constexpr const char* kOrange = "#d95f02";
constexpr double kCharacterWidth = 7.2;  // generous, for 12-pixel text

struct Point {
  double x;
  double y;
};

struct TextStyle {
  const char* anchor = "middle";  // or "start" or "end"
  const char* colour = kInk;
  int size = 12;
  int degrees = 0;
};

class Picture {
 public:
  Picture(double width, double height, const std::string& title)
      : text_(format(
            "<svg xmlns='http://www.w3.org/2000/svg' width='%.0f' height='%.0f' viewBox='0 0 %.0f %.0f' "
            "font-family='Helvetica, Arial, sans-serif'>\n",
            width, height, width, height)) {
    text_ += "<title>" + escaped(title) + "</title>\n";
    box({0, 0}, width, height, "white");
    text({width / 2, 22}, title, {"middle", kInk, 15});
  }

  void box(Point corner, double width, double height, const std::string& colour) {
    text_ += format("<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f' fill='%s'/>\n", corner.x, corner.y,
                    width, height, colour.c_str());
  }

  void dot(Point centre, double radius, const char* colour, double opacity = 1) {
    text_ += format("<circle cx='%.1f' cy='%.1f' r='%.1f' fill='%s' opacity='%.2f'/>\n", centre.x, centre.y,
                    radius, colour, opacity);
  }

  void line(const std::vector<Point>& points, const char* colour, double width = 1) {
    text_ += format("<polyline fill='none' stroke='%s' stroke-width='%.1f' stroke-linejoin='round' points='",
                    colour, width);
    for (const Point& point : points) text_ += format("%.1f,%.1f ", point.x, point.y);
    text_ += "'/>\n";
  }

  // `at` is level with the middle of the letters.
  void text(Point at, const std::string& words, const TextStyle& style = {}) {
    text_ += format(
        "<text transform='translate(%.1f %.1f) rotate(%d)' y='%.1f' text-anchor='%s' font-size='%d' "
        "fill='%s'>",
        at.x, at.y, style.degrees, 0.35 * style.size, style.anchor, style.size, style.colour);
    text_ += escaped(words) + "</text>\n";
  }

  std::string finished() const { return text_ + "</svg>\n"; }

 private:
  static std::string escaped(const std::string& words) {
    std::string out;
    for (const char c : abridged(words, 200))
      out += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
    return out;
  }

  std::string text_;
};

// Maps values to pixels, over a round range that covers the finite ones among `values`.
class Axis {
 public:
  Axis(const std::vector<double>& values, double firstPixel, double lastPixel, double leastStep = 0)
      : firstPixel_(firstPixel), lastPixel_(lastPixel) {
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
    for (const double value : values) {
      if (!(std::fabs(value) < 1e300)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
    }
    if (low > high) low = high = 0;
    const double rough =
        std::max({(high - low) / 6, std::fabs(high) * 1e-5, leastStep, high == low ? 0.01 : 1e-300});
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    step_ = decade * (rough <= decade ? 1 : rough <= 2 * decade ? 2 : rough <= 5 * decade ? 5 : 10);
    firstTick_ = std::floor(low / step_);
    intervals_ = std::max(int(std::ceil(high / step_) - firstTick_), 1);
  }

  double pixel(double value) const {
    const double fraction = (value / step_ - firstTick_) / intervals_;
    return firstPixel_ + (lastPixel_ - firstPixel_) * (fraction < 1 ? std::max(fraction, 0.0) : 1);
  }

  // Draws the grid lines between two pixels of the other direction, with their numbers and the name.
  void drawAcross(Picture& picture, double top, double bottom, const std::string& name) const {
    for (int i = 0; i <= intervals_; ++i) {
      picture.line({{pixel(tick(i)), top}, {pixel(tick(i)), bottom}}, kGrid);
      picture.text({pixel(tick(i)), bottom + 13}, format("%.7g", tick(i)));
    }
    picture.text({(firstPixel_ + lastPixel_) / 2, bottom + 34}, name);
  }

  void drawUp(Picture& picture, double left, double right, const std::string& name) const {
    for (int i = 0; i <= intervals_; ++i) {
      picture.line({{left, pixel(tick(i))}, {right, pixel(tick(i))}}, kGrid);
      picture.text({left - 6, pixel(tick(i))}, format("%.7g", tick(i)), {"end"});
    }
    picture.text({left - 68, (firstPixel_ + lastPixel_) / 2}, name, {"middle", kInk, 12, -90});
  }

 private:
  double tick(int index) const { return (firstTick_ + index) * step_; }

  double firstPixel_;
  double lastPixel_;
  double step_;
  double firstTick_;  // in steps
  int intervals_;
};

}  // namespace mlp::svg
