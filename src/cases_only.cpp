// What stands for the rest of the program in `make cases` and `make check`. A weak definition gives way to
// the real one, where make links that too.

#include "front/capstone_files.h"
#include "front/capstone_run.h"
#include "trainer/cli/commands.h"

namespace mlp {

void runModelCommand(const Options& options) {
  throw badUsage(commandInfo(options.command()).name() + " is not in this build");
}

__attribute__((weak)) IdxSplit findIdxSplit(const std::string& folder, bool train) {
  return readIdxSplit(folder, train);
}

__attribute__((weak)) std::unique_ptr<TrainingRun> startCapstoneEngine(const std::string& name,
                                                                       Device& /*device*/,
                                                                       const Dataset& /*data*/,
                                                                       const Recipe& /*recipe*/,
                                                                       std::string* /*whyNotResident*/) {
  throw deviceError("the " + name + " engine is not in this build: run make again with no CASE");
}

}  // namespace mlp
