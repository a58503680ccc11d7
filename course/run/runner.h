// Runs cases in a worker process, and starts a fresh one after each failure.
#pragma once

#include <algorithm>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "suite.h"
#include "worker.h"

namespace mlp::course {

struct Case {
  int number;
  std::string name;
};

struct CaseResult {
  Case which;
  bool ran = false;
  bool passed = false;
  double seconds = 0;
  std::string failure{};
  std::string printed{};  // by the kernels or a sanitizer
  std::vector<std::string> notes{};
  Json measurements = Json::object();
};

class CaseRunner {
 public:
  struct Listener {
    std::function<void(const std::string&)> note;
    std::function<void(const std::string&)> announce;
  };

  // Throws if the device cannot be used, or the data is bad.
  CaseRunner(OpenSuite open, DeviceRequest request) : open_(std::move(open)), request_(request) {
    startWorker();
  }

  // What the worker has found: "device", "description", "dataset" or "opening".
  std::string found(const char* what) const { return hello_.at(what).asString(); }

  CaseResult run(const Case& which, double timeout, const Listener& listener) {
    if (!worker_) startWorker();
    const Stopwatch clock;
    Running running{{which, true}};
    worker_->send(which.number);
    for (double counted = 0, before = 0; !running.finished;) {
      if (const std::optional<Json> reply = worker_->receive())
        take(reply->members().front(), running, listener);
      // A long gap means that we were suspended, as by Ctrl-Z.
      const double now = clock.seconds();
      counted += running.onTheClock ? std::min(now - before, 1.0) : 0;
      before = now;
      if (running.finished) break;
      if (worker_->gone()) {
        running.fail(
            worker_->end() + " before the case was over",
            "an access far out of bounds, a host function that touches device memory, a division by zero, a "
            "failed assert, a call to exit, or too little memory");
      } else if (counted > timeout) {
        running.fail(format("was still running when the case timed out after %g s", timeout),
                     "a loop that never ends, or a wait for a thread that has left; on a slow machine, raise "
                     "--timeout");
      }
    }
    CaseResult& result = running.result;
    result.seconds = clock.seconds();
    if (!result.passed && isatty(STDERR_FILENO) != 0) std::fputs("\r\033[K", stderr);  // its progress bar
    if (!result.passed) worker_->end();  // a wrong kernel may have damaged memory, or left the GPU in error
    result.printed = worker_->takePrinted();
    if (!result.passed) worker_.reset();
    if (!result.passed && running.settled) {
      const std::string failure = std::exchange(result.failure, "");
      listener.note(
          result.notes.emplace_back(" after the case had passed: " + failure.substr(0, failure.find('\n'))));
      result.passed = true;
    }
    return std::move(result);
  }

  void finish() {
    if (worker_) worker_->dismiss();
  }

 private:
  struct Running {
    CaseResult result;
    std::string what{};
    bool onTheClock = true;
    bool settled = false;
    bool finished = false;

    void fail(const std::string& how, const std::string& cause) {
      result.failure = (what.empty() ? "the case " : what + ", ") + how + "\n  likely cause: " + cause;
      finished = true;
    }
  };

  static void take(const Json::Member& reply, Running& running, const Listener& listener) {
    const auto& [kind, value] = reply;
    CaseResult& result = running.result;
    if (kind == "note") listener.note(result.notes.emplace_back(value.asString()));
    if (kind == "announce") listener.announce(value.asString());
    if (kind == "running") running.what = value.asString();
    if (kind == "clock") running.onTheClock = value.asBool();
    if (kind == "settled") running.settled = true;
    if (kind == "record") {
      for (const auto& [key, measurement] : value.members()) result.measurements.set(key, measurement);
    }
    if (kind == "failed") result.failure = value.asString();
    result.passed = kind == "passed";
    running.finished = kind == "passed" || kind == "failed";
  }

  void startWorker() {
    Worker& worker =
        worker_.emplace([this](Pipe& requests, const Pipe& replies) { serve(requests, replies); });
    std::optional<Json> hello;
    while (!hello && !worker.gone()) hello = worker.receive();
    if (!hello) throw deviceError("opening the device " + worker.end());
    if (const Json* error = hello->find("error"))
      throw Error(Fault(hello->at("fault").asInteger()), error->asString());
    hello_ = *hello;
  }

  // The worker's whole life.
  void serve(Pipe& requests, const Pipe& replies) const {
    const Verdict verdict([&](const Json& reply) { replies.send(reply); });
    std::optional<Device> device;
    std::unique_ptr<Suite> suite;
    try {
      suite = open_(device.emplace(request_), verdict);
    } catch (const Error& error) {
      return replies.send(Json::object({{"error", error.what()}, {"fault", int(error.fault())}}));
    }
    replies.send(Json::object({{"device", device->name()},
                               {"description", device->description()},
                               {"dataset", suite->dataset()},
                               {"opening", suite->openingLines()}}));
    while (const std::optional<Json> request = requests.receive()) {
      try {
        suite->run(int(request->asInteger()));
        replies.send(Json::object({{"passed", true}}));
      } catch (const std::exception& error) {
        replies.send(Json::object({{"failed", error.what()}}));
      }
    }
  }

  OpenSuite open_;
  DeviceRequest request_;
  std::optional<Worker> worker_;
  Json hello_;
};

}  // namespace mlp::course
