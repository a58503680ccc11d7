// What a running case tells the outside. A case passes by returning, and fails by throwing an Error.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/json.h"

namespace mlp::course {

// Everything is sent at once, as a one-member object, so what a case said outlives its crash.
class Verdict {
 public:
  explicit Verdict(std::function<void(const Json&)> sink) : sink_(std::move(sink)) {}

  // A line of measurements, for the reader.
  void note(const std::string& line) const { send("note", line); }

  // A line for the grader's stdout. It is printed once, however many cases announce it.
  void announce(const std::string& line) const { send("announce", line); }

  // A measurement, for --json.
  void record(const std::string& key, Json value) const {
    send("record", Json::object({{key, std::move(value)}}));
  }

  // Names what is to blame if the case now crashes or never ends.
  void running(const std::string& what) const { send("running", what); }

  // The case has passed, whatever happens next. If what follows fails, crashes or hangs, that is only noted.
  void settle() const { send("settled", true); }

  // Runs work that uses none of the learner's kernels, and so does not count towards --timeout.
  template <class Work>
  auto offTheClock(const std::string& what, Work work) const {
    running(what);
    send("clock", false);
    auto result = work();
    send("clock", true);
    running("");
    return result;
  }

 private:
  void send(const char* kind, Json value) const { sink_(Json::object({{kind, std::move(value)}})); }

  std::function<void(const Json&)> sink_;
};

}  // namespace mlp::course
