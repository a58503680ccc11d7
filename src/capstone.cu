// The capstone alone: trains a 784-256-10 network on Fashion-MNIST with hand-written CUDA kernels, and checks
// them in eight cases against a float64 reference. It reads from top to bottom:
//
//   the few helpers that a kernel uses, the kernels, a training step, the data, the reference, the eight
//   cases, and last the CUDA runtime

// Nearly all the host code runs once, and optimising it in full would double the time of the build.
// nvcc passes the second pragma on to the host compiler, but warns that it is unknown.
#pragma nv_diag_suppress 1675
#pragma GCC optimize("Og")

// clang-format off
#include "training/kernel_headers.h"
#include "base/rounding.h"
#include "base/matrix.h"
#include "base/device/launch.h"
#include "trainer/device/launch_macros.h"
#include "training/kernel_table.h"

namespace mlp {
#include "training/textbook.cuh"

template <class T>
Kernels<T> textbookKernels(bool /*onGpu*/) {
  return textbookTable<T>();
}

std::string kernelPath(const char* file) { return std::string("src/kernels/") + file; }

}  // namespace mlp

// NOLINTBEGIN(bugprone-suspicious-include)
#include "base/arithmetic.h"
#include "training/textbook_run.h"
#include "capstone_data.h"

// The reference trains a whole network on the CPU, so it is worth optimising.
#pragma GCC push_options
#pragma GCC optimize("O3")
#include "reference/training.h"
#include "reference/product.cpp"
#pragma GCC pop_options

#include "cases/capstone.h"
#include "base/device/gpu.cu"
#include "nvtx.cu"
// NOLINTEND(bugprone-suspicious-include)
// clang-format on

namespace mlp {

void countClusters(GpuInfo& /*gpu*/) {}  // only the tuned engines use them

std::unique_ptr<Backend> openEmulator() {
  throw deviceError("the capstone alone needs a GPU; the full mlp_train has an emulator");
}

Exit runAlone(const std::vector<std::string>& words) {
  const std::map<std::string, std::string> known = {
      {"--case", "LIST"},       {"--data", "DIR"},  {"--device", "gpu:N"},    {"--engine", "fused|unfused"},
      {"--gradescope", "FILE"}, {"--json", "FILE"}, {"--keep-going", ""},     {"--profile", ""},
      {"--seed", "N"},          {"--threads", "N"}, {"--timeout", "SECONDS"}, {"--verbose", ""}};
  std::string usage = "Options:";
  for (const auto& [flag, value] : known) usage += format("\n  %s %s", flag.c_str(), value.c_str());

  Flags flags;
  flags.set("--device", "gpu");
  for (size_t at = 0; at < words.size();) {
    const std::string flag = Flags::flagAt(words, at);
    if (flag == "--help") return printResult(usage), Exit::kDone;
    if (known.count(flag) == 0) throw badUsage("unknown option " + abridged(flag) + ". " + usage);
    at = flags.read(words, at, known.at(flag));
  }
  constexpr const char* kEngines[] = {"fused", "unfused"};
  return runCapstone(capstoneRequest(flags, kEngines), {});
}

}  // namespace mlp

int main(int argc, char** argv) {
  return mlp::runMain([&] { return mlp::runAlone({argv + 1, argv + argc}); });
}
