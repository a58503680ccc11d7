// Turns the command line into a typed command, and runs that.
#include "commands.h"

#include "commands/bench.h"
#include "commands/eval.h"
#include "commands/predict.h"
#include "commands/train.h"
#include "options/requests.h"
#include "options/sweep_flags.h"
#include "sweep/command.h"

namespace mlp {

void runModelCommand(const Options& options) {
  using namespace cli;
  const Command command = options.command();
  if (command == Command::kTrain) runTrain(trainCommand(options));
  if (command == Command::kEval) runEval(modelCommand(options));
  if (command == Command::kPredict) runPredict(predictCommand(options));
  if (command == Command::kSweep) runSweep(sweepCommand(options));
  if (command == Command::kBench) runBench(benchCommand(options));
}

}  // namespace mlp
