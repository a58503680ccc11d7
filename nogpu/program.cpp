// A whole CUDA program, with its own main, on the emulator. translate.awk writes the two files in brackets.

#include <program_includes.h>

#include <cstdio>
#include <exception>

#include "cuda.h"

#define MLP_INSPECTED
#include "emulator/begin_keywords.h"
namespace emulated::program {
#include <program.cuh>
}
#include "emulator/end_keywords.h"

namespace {
[[maybe_unused]] int call(int (*main)(), int /*argc*/, char** /*argv*/) { return main(); }
[[maybe_unused]] int call(int (*main)(int, char**), int argc, char** argv) { return main(argc, argv); }
}  // namespace

int main(int argc, char** argv) {
  try {
    return call(emulated::program::main, argc, argv);
  } catch (const std::exception& mistake) {
    std::fprintf(stderr, "%s\n", mistake.what());
    return 1;
  }
}
