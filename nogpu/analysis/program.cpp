// Linked into a program by `nogpu analyze`: follows its launches from before main, and reports at its exit.
//
// The options come as NOGPU_CARD, NOGPU_JSON and NOGPU_SVG. The report goes to stderr: stdout is the
// program's.

#include <cstdio>
#include <cstdlib>

#include "base/exit.h"
#include "base/outputs.h"
#include "profiler.h"
#include "report.h"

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
  const Card card = cardNamed(option("NOGPU_CARD", "H100"));
  const NamedFile json = outputFile("--json", option("NOGPU_JSON"));
  const NamedFile picture = outputFile("--svg", option("NOGPU_SVG"), kSvgFile);
  Profiler profiler{card};

  Session() {
    claimOutputs({json, picture});
    emulator::profiler = &profiler;
  }

  void report() {
    emulator::profiler = nullptr;
    const std::string text = analysis::report({profiler.profile, card, "program"}, json, picture);
    std::fflush(stdout);
    std::fprintf(stderr, "\n%s", text.c_str());
    if (profiler.hasBeenAsked())
      std::fputs("\nThe times between the program's events are these estimates too, and no measurement.\n",
                 stderr);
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
