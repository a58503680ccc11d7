// Linked into a program by `nogpu analyze`: follows its launches from before main, and reports at its exit.
//
// The options come as NOGPU_CARD, NOGPU_JSON and NOGPU_SVG. The report goes to stderr: stdout is the program's.

#include <cstdio>
#include <cstdlib>

#include "base/exit.h"
#include "base/outputs.h"
#include "profiler.h"
#include "report.h"

// -fsanitize-coverage=trace-pc makes the compiler call this wherever a run of straight code begins.
extern "C" void __sanitizer_cov_trace_pc() { MLP_REPORT(kBranch, nullptr, 0); }

namespace mlp::analysis {
namespace {

std::string option(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

// Outside main there is no one to catch an error.
template <class Action>
void orExit(Action action) {
  try {
    action();
  } catch (const Error& error) {
    std::fflush(nullptr);
    std::fprintf(stderr, "nogpu: %s\n", error.what());
    _exit(int(exitFor(error.fault())));
  }
}

struct Session {
  const Card& card = cardNamed(option("NOGPU_CARD", "H100"));
  const NamedFile json = outputFile("--json", option("NOGPU_JSON"));
  const NamedFile picture = outputFile("--svg", option("NOGPU_SVG"), kSvgFile);
  StepProfiler profiler{card};

  Session() {
    claimOutputs({json, picture});
    profiler.counting = true;
    emulator::profiler = &profiler;
  }

  void report() {
    emulator::profiler = nullptr;
    const Step step = profiler.finish();
    const std::vector<Advice> advice = Adviser(step, card).best(3);
    std::fflush(stdout);
    std::fputs(asText(step, card, advice).c_str(), stderr);
    writeJson(json, asJson(step, card, advice));
    if (picture.given()) writeFile(picture.path, asSvg(step, card));
  }
};

Session* session = nullptr;

const struct Start {
  Start() {
    orExit([] { session = new Session; });
    std::atexit([] { orExit([] { session->report(); }); });
  }
} start;

}  // namespace
}  // namespace mlp::analysis
