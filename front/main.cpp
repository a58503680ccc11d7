// The full mlp_train. With no command it runs the capstone, mlp_train.cu, under the course's audits. A
// command goes to the trainer. Only this folder uses all three wings: see docs/architecture.md.

#include "course/run/run.h"
#include "idx_files.h"
#include "trainer/cli/options/help.h"
#include "tuned_engines.h"

// The commands read the same headers as this file, so they are compiled with it.
#include "trainer/cli/commands.cpp"  // NOLINT(bugprone-suspicious-include)

int main(int argc, char** argv) {
  using namespace mlp;
  return runMain([&] {
    const Options options(argc, argv);
    if (printHelpIfAsked(options)) return Exit::kDone;
    if (options.command() == Command::kCases) {
      return course::runCapstone(course::capstoneRequest(options, kEngineNames),
                                 {front::readIdxFiles, front::timeTunedEngine, front::profileEngine});
    }
    runModelCommand(options);
    return Exit::kDone;
  });
}
