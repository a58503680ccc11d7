// mlp_train: trains small neural networks, and checks the CUDA kernels that do it.
//
// `make` compiles the program in parts (src/parts.h). This file also builds alone, with or without CUDA:
//
//   nvcc -std=c++17 -O3 -arch=sm_75 mlp_train.cu -lz -o mlp_train
//   g++ -std=c++17 -O3 -pthread -x c++ mlp_train.cu -lz -o mlp_train
//
// To learn the kernels, start with docs/learning.md. src/capstone.cu is the capstone with no extras.

// The capstone: the textbook kernels' eight cases, and --profile.
#include "src/cases/capstone.h"

// What the full program lends it: more engines, and readers that find the images in any folder.
#include "front/capstone_files.h"
#include "front/capstone_run.h"

// The other commands.
#include "trainer/cli/commands.h"
#include "trainer/cli/options/help.h"
#include "trainer/engines/engine_kind.h"

int main(int argc, char** argv) {
  using namespace mlp;
  return runMain([&] {
    const Options options(argc, argv);
    if (printHelpIfAsked(options)) return Exit::kDone;
    if (options.command() == Command::kCases)
      return runCapstone(capstoneRequest(options, kEngineNames),
                         {findIdxSplit, startCapstoneEngine, options.has("--tensor-cores")});
    runModelCommand(options);
    return Exit::kDone;
  });
}

#ifndef MLP_SEPARATE_PARTS
#include "front/parts.h"
#endif
