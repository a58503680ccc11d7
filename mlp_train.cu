// mlp_train: trains small neural networks, and checks the CUDA kernels that do it.
//
// This is the only file that is compiled. It builds with or without CUDA:
//
//   nvcc -std=c++17 -O3 -arch=sm_75 mlp_train.cu -lz -o mlp_train
//   g++ -std=c++17 -O3 -pthread -x c++ mlp_train.cu -lz -o mlp_train
//
// Each part below uses only the parts above it. To learn the kernels, start with docs/learning.md.

#include <exception>
#include <new>
#include <string>
#include <vector>

// Errors, exact arithmetic, random numbers.
#include "src/base/console.h"
#include "src/base/error.h"
#include "src/base/interrupt.h"

// The seam to the hardware: CUDA, or the emulator.
#include "src/device/device.h"

// The textbook kernels of src/kernels/: all that a learner edits.
#include "src/ops/textbook.h"

// Data, and the network and recipe to train on it.
#include "src/data/bundled.h"
#include "src/model/recipe.h"

// The same mathematics in float64, to judge the kernels by.
#include "src/reference/training.h"

// The ways to run training steps, and the one loop that drives them.
#include "src/engines/choose.h"
#include "src/engines/trainer.h"

// The cases.
#include "src/cases/forward.h"
#include "src/cases/loss.h"
#include "src/cases/gradient.h"
#include "src/cases/step.h"
#include "src/cases/training.h"

// The commands.
#include "src/commands/help.h"
#include "src/commands/cases.h"
#include "src/commands/profile.h"
#ifndef MLP_HARNESS_ONLY  // `make cases` and `make check` need no more
#include "src/commands/train.h"
#include "src/commands/eval.h"
#include "src/commands/predict.h"
#include "src/commands/sweep.h"
#include "src/commands/bench.h"
#endif

namespace mlp {
namespace {

std::vector<Case> eightCases() {
  return {
      {1, "onebatch-forward", checkOneBatchForward},  // one image, forward
      {2, "batch-forward", checkBatchForward},        // whole batches, and the GEMM's edges
      {3, "loss-extreme", checkLossExtreme},          // softmax on logits that overflow
      {4, "grad-check", checkGradients},              // the backward pass, three ways
      {5, "step", checkStep},                         // the update, and three whole steps
      {6, "overfit-32", checkOverfit},                // 32 images, learned by heart
      {7, "train", checkTraining},                    // the whole recipe
      {8, "perf-unfused", checkUnfused},              // what fusing kernels saves
  };
}

Exit runCommand(const Options& options) {
  if (printHelpIfAsked(options)) return Exit::kDone;
  switch (options.command()) {
    case Command::kCases:
      return options.has("--profile") ? runProfile(options) : runCases(options, eightCases());
#ifndef MLP_HARNESS_ONLY
    case Command::kTrain:
      return runTrain(options);
    case Command::kEval:
      return runEval(options);
    case Command::kPredict:
      return runPredict(options);
    case Command::kSweep:
      return runSweep(options);
    case Command::kBench:
      return runBench(options);
#endif
    default:
      throw badUsage(commandInfo(options.command()).name() + " is not in this build");
  }
}

int report(Exit code, const std::string& message) {
  printMessage("mlp_train: " + message);
  return int(code);
}

}  // namespace
}  // namespace mlp

int main(int argc, char** argv) {
  using namespace mlp;
  exitOnInterrupt();
  try {
    return int(runCommand(Options(argc, argv)));
  } catch (const Error& error) {
    return report(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return report(Exit::kDevice, "out of memory");
  } catch (const std::exception& error) {
    return report(Exit::kDevice, error.what());
  }
}
