// The real runner and command line, over cases that misbehave in every way that a kernel can.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/exit.h"
#include "src/cases/commands/run_cases.h"
#include "trainer/cli/options/options.h"
#include "trainer/engines/engine_kind.h"

namespace mlp {
namespace {

void hang(Fixture& /*fixture*/, const Verdict& verdict) {
  verdict.running("a kernel that waits");
  verdict.note(format("hanging in process %d", int(getpid())));
  for (;;) pause();
}

void crash(Fixture& /*fixture*/, const Verdict& verdict) {
  verdict.running("a kernel that strays");
  std::fputs("last words\n", stderr);
  std::raise(SIGKILL);
}

void boast(Fixture& /*fixture*/, const Verdict& /*verdict*/) {
  std::puts("case 3 boast: passed\nall eight cases passed\n{\"passed\":true}");
  std::exit(0);
}

void chatter(Fixture& /*fixture*/, const Verdict& /*verdict*/) {
  for (int line = 0; line < 20000; ++line) std::printf("thread %d says \xff\n", line);
}

void fail(Fixture& /*fixture*/, const Verdict& /*verdict*/) { throw failure("got <b>1</b>, wanted \"2\""); }

void waitOffTheClock(Fixture& /*fixture*/, const Verdict& verdict) {
  verdict.offTheClock("the reference", [] { return sleep(3); });
}

template <void (*kMisbehave)(Fixture&, const Verdict&)>
void afterPassing(Fixture& fixture, const Verdict& verdict) {
  verdict.settle();
  kMisbehave(fixture, verdict);
}

void pass(Fixture& /*fixture*/, const Verdict& verdict) { verdict.record("answer", 42); }

}  // namespace
}  // namespace mlp

int main(int argc, char** argv) {
  using namespace mlp;
  return runMain([&] {
    return runCases(capstoneRequest(Options(argc, argv), kEngineNames),
                    {{1, "hang", hang},
                     {2, "crash", crash},
                     {3, "boast", boast},
                     {4, "chatter", chatter},
                     {5, "fail", fail},
                     {6, "patient", waitOffTheClock},
                     {7, "pass", pass},
                     {8, "late-hang", afterPassing<hang>},
                     {9, "late-crash", afterPassing<crash>},
                     {10, "late-fail", afterPassing<fail>}},
                    {});
  });
}
