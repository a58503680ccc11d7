// The two output streams. Every line is flushed as it is written, so `2>&1` keeps their order and a
// kill loses none.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <string>
#include <utility>

#include "spelling.h"

namespace mlp {

// Results go to stdout. A file or a pipe gets every byte, and a terminal no control character.
inline void printResult(const std::string& line) {
  const std::string text = (isatty(STDOUT_FILENO) != 0 ? printable(line) : line) + '\n';
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw badFile("stdout", std::strerror(errno));
  }
}

// Everything else goes to stderr.
inline void printMessage(const std::string& line) { std::fprintf(stderr, "%s\n", printable(line).c_str()); }

class Stopwatch {
 public:
  Stopwatch() : start_(Clock::now()) {}
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_;
};

// Shows how far a long wait has come: a bar on a terminal, elsewhere a line every few seconds.
// A short wait shows nothing.
class Progress {
 public:
  explicit Progress(std::string label) : label_(std::move(label)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void update(double fraction, const std::string& detail = "") {
    const double now = clock_.seconds();
    if (now - shownAt_ < (terminal_ ? 0.1 : 3.0) || fraction <= 0 || fraction >= 1) return;
    shownAt_ = now;
    const std::string state = format("%3.0f%%  %s%s%.0f s left", 100 * fraction, detail.c_str(),
                                     detail.empty() ? "" : "  ", now / fraction - now);
    if (!terminal_) return printMessage(label_ + ": " + state);
    std::string bar(kWidth, ' ');
    std::fill_n(bar.begin(), int(fraction * kWidth), '#');
    std::fprintf(stderr, "\r%s [%s] %s\033[K", label_.c_str(), bar.c_str(), state.c_str());
    drawn_ = true;
  }

  // Takes the bar off the screen, so that a line can be printed.
  void clear() {
    if (std::exchange(drawn_, false)) std::fputs("\r\033[K", stderr);
  }

 private:
  static constexpr int kWidth = 20;
  std::string label_;
  Stopwatch clock_;
  double shownAt_ = 0;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool drawn_ = false;
};

}  // namespace mlp
