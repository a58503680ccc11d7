// The program behind `make analyze`: what one fused step would do on a GPU, found without one.
//
// The step is the second of training, so that a launcher has set itself up. Each call in it is audited as in
// the cases, so a kernel that does less here gives a wrong result, and no estimate.

#include "audits/auditor.h"
#include "base/bundled_data.h"
#include "base/exit.h"
#include "base/outputs.h"
#include "flags.h"
#include "nogpu/analysis/report.h"
#include "step_profiler.h"

namespace mlp::course {
namespace {

// The table holds plain functions, so they find these here.
Kernels real;
StepProfiler* following = nullptr;

std::string fileOf(const char* section) { return fileNameOf(placeOf(section)); }

Kernels followedKernels() {
  using Input = Matrix<const float>;
  Kernels table = real;
  table.gemm = [](Layout layout, Input a, Input b, Matrix<float> out, Epilogue epilogue) {
    constexpr const char* kNames[] = {"kAB", "kAtB", "kABt"};
    const std::string title = format("gemm %s, m %d, n %d, k %d", kNames[int(layout)], out.rows, out.cols,
                                     layout == Layout::kAtB ? a.rows : a.cols);
    following->follow({title, fileOf("gemm"), 4 * (a.size() + b.size())},
                      [&] { real.gemm(layout, a, b, out, epilogue); });
  };
  table.softmaxCrossEntropy = [](Input logits, const int* labels, float* losses, Matrix<float> gradients) {
    following->follow({format("softmaxCrossEntropy, %d x %d", logits.rows, logits.cols), fileOf("softmax"),
                       4 * logits.size()},
                      [&] { real.softmaxCrossEntropy(logits, labels, losses, gradients); });
  };
  table.columnSum = [](Input values, float* sums) {
    following->follow(
        {format("columnSum, %d x %d", values.rows, values.cols), fileOf("column_sum"), 4 * values.size()},
        [&] { real.columnSum(values, sums); });
  };
  table.reluBackward = [](Input activations, Matrix<float> gradients) {
    following->follow({format("reluBackward, %d x %d", gradients.rows, gradients.cols), fileOf("relu"),
                       4 * activations.size()},
                      [&] { real.reluBackward(activations, gradients); });
  };
  table.momentumStep = [](float* weights, float* velocity, const float* gradients, int count, float rate,
                          float momentum) {
    following->follow({format("momentumStep, %d parameters", count), fileOf("sgd"), size_t(12) * count},
                      [&] { real.momentumStep(weights, velocity, gradients, count, rate, momentum); });
  };
  return table;
}

analysis::Profile analyseStep(const Flags& flags, const analysis::Card& card) {
  Device device({DeviceRequest::kCpu});
  StepProfiler profiler(card);
  following = &profiler;
  real = learnersKernels(device.select());
  const std::string folder = flags.has("--data") ? flags.text("--data") : bundledDataFolder();
  openAudited(device, followedKernels(), {folder, {}, flags.seed(defaultSeed()), flags.has("--tensor-cores")})
      ->takeAuditedSteps(2, [&](int step) {
        if (step == 1) profiler.startCounting();
      });
  return profiler.profile;
}

Exit analyse(const Flags& flags) {
  const analysis::Card card = analysis::cardNamed(flags.text("--card", "H100"));
  const NamedFile json = outputFile("JSON", flags.text("--json"));
  const NamedFile picture = outputFile("SVG", flags.text("--svg"), kSvgFile);
  claimOutputs({json, picture});

  const std::string text = analysis::report({analyseStep(flags, card), card, "step"}, json, picture);
  printResult(text.substr(0, text.size() - 1));
  return Exit::kDone;
}

}  // namespace
}  // namespace mlp::course

int main(int argc, char** argv) {
  using namespace mlp;
  return runMain([&] {
    const std::optional<Flags> flags = course::readFlags({argv + 1, argv + argc}, {{"--card", "NAME"},
                                                                                   {"--data", "DIR"},
                                                                                   {"--json", "FILE"},
                                                                                   {"--seed", "N"},
                                                                                   {"--svg", "FILE"},
                                                                                   {"--tensor-cores", ""}});
    return flags ? course::analyse(*flags) : Exit::kDone;
  });
}
