// The real runner and command line, over cases that misbehave in every way that a kernel can.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/exit.h"
#include "course/flags.h"
#include "course/run/run_cases.h"

namespace mlp::course {
namespace {

void hang(const Verdict& verdict) {
  verdict.running("a kernel that waits");
  verdict.note(format("hanging in process %d", int(getpid())));
  for (;;) pause();
}

void crash(const Verdict& verdict) {
  verdict.running("a kernel that strays");
  std::fputs("last words\n", stderr);
  std::raise(SIGKILL);
}

void boast(const Verdict& /*verdict*/) {
  std::puts("case 3 boast: passed\nall eight cases passed\n{\"passed\":true}");
  std::exit(0);
}

void chatter(const Verdict& /*verdict*/) {
  for (int line = 0; line < 20000; ++line) std::printf("thread %d says \xff\n", line);
}

void fail(const Verdict& /*verdict*/) { throw Error(Fault::kFailed, "got <b>1</b>, wanted \"2\""); }

void waitOffTheClock(const Verdict& verdict) {
  verdict.offTheClock("the reference", [] { return sleep(3); });
}

template <void (*kMisbehave)(const Verdict&)>
void afterPassing(const Verdict& verdict) {
  verdict.settle();
  kMisbehave(verdict);
}

void pass(const Verdict& verdict) { verdict.record("answer", 42); }

constexpr void (*kCases[])(const Verdict&) = {hang,
                                              crash,
                                              boast,
                                              chatter,
                                              fail,
                                              waitOffTheClock,
                                              pass,
                                              afterPassing<hang>,
                                              afterPassing<crash>,
                                              afterPassing<fail>};

struct Unruly final : Suite {
  const Verdict& verdict;

  explicit Unruly(const Verdict& to) : verdict(to) {}
  std::string dataset() const override { return "none"; }
  std::string openingLines() const override { return "ten unruly cases"; }
  void run(int number) override { kCases[number - 1](verdict); }
};

Exit runUnruly(const std::vector<std::string>& words) {
  const std::optional<Flags> flags = readFlags(words, {{"--case", "LIST"},
                                                       {"--gradescope", "FILE"},
                                                       {"--json", "FILE"},
                                                       {"--keep-going", ""},
                                                       {"--timeout", "SECONDS"},
                                                       {"--verbose", ""}});
  constexpr const char* kEngines[] = {"fused"};
  return runCases(
      capstoneRequest(flags.value(), kEngines),
      {"hang", "crash", "boast", "chatter", "fail", "patient", "pass", "late-hang", "late-crash",
       "late-fail"},
      [](Device& /*device*/, const Verdict& verdict) { return std::make_unique<Unruly>(verdict); });
}

}  // namespace
}  // namespace mlp::course

int main(int argc, char** argv) {
  return mlp::runMain([&] { return mlp::course::runUnruly({argv + 1, argv + argc}); });
}
