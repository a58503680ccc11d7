// The step that is analysed: the second of the capstone's training, so that a launcher has set itself up.
//
// Each call in it is audited as in the cases, so a kernel that does less here gives a wrong result, and no
// estimate.
#pragma once

#include "cases/audits/pass.h"
#include "nogpu/analysis/profiler.h"

namespace mlp::analysis {

// The table holds plain functions, so they find these here.
inline Kernels<float> realKernels;
inline StepProfiler* following = nullptr;

inline Kernels<float> followedKernels(bool onGpu) {
  using Input = Matrix<const float>;
  const auto bind = [](auto& entry, auto followed) { entry = entry != nullptr ? +followed : nullptr; };
  Kernels<float> table = realKernels = textbookKernels<float>(onGpu);
  bind(table.gemm, [](Layout layout, Input a, Input b, Matrix<float> out, Epilogue<float> epilogue) {
    constexpr const char* kNames[] = {"kAB", "kAtB", "kABt"};
    following->follow(format("gemm %s, m %d, n %d, k %d", kNames[int(layout)], out.rows, out.cols,
                             layout == Layout::kAtB ? a.rows : a.cols),
                      "gemm.cuh", 4 * (a.size() + b.size()),
                      [&] { realKernels.gemm(layout, a, b, out, epilogue); });
  });
  bind(table.softmaxCrossEntropy,
       [](Input logits, const int* labels, float* losses, Matrix<float> gradients) {
         following->follow(format("softmaxCrossEntropy, %d x %d", logits.rows, logits.cols), "softmax.cuh",
                           4 * logits.size(),
                           [&] { realKernels.softmaxCrossEntropy(logits, labels, losses, gradients); });
       });
  bind(table.columnSum, [](Input values, float* sums) {
    following->follow(format("columnSum, %d x %d", values.rows, values.cols), "column_sum.cuh",
                      4 * values.size(), [&] { realKernels.columnSum(values, sums); });
  });
  bind(table.reluBackward, [](Input activations, Matrix<float> gradients) {
    following->follow(format("reluBackward, %d x %d", gradients.rows, gradients.cols), "relu.cuh",
                      4 * activations.size(), [&] { realKernels.reluBackward(activations, gradients); });
  });
  bind(table.momentumStep,
       [](float* weights, float* velocity, const float* gradients, int count, float rate, float momentum) {
         following->follow(format("momentumStep, %d parameters", count), "sgd.cuh", size_t(12) * count, [&] {
           realKernels.momentumStep(weights, velocity, gradients, count, rate, momentum);
         });
       });
  return table;
}

inline Step analyseStep(const CapstoneData& data, uint64_t seed, const Card& card, bool allowTensorCores) {
  Device device({DeviceRequest::kCpu});
  StepProfiler profiler(card);
  emulator::profiler = following = &profiler;
  const Fixture fixture(device, data, seed, {readIdxSplit, nullptr, allowTensorCores, followedKernels});
  const Verdict silent([](const Json&) {});
  AuditedPass pass(fixture, silent, Path::kFused, fixture.classicWeights());
  const int rows = fixture.recipe.batch;
  pass.step(reference::batchOf(fixture.shuffled, 0, rows));
  profiler.counting = true;
  pass.step(reference::batchOf(fixture.shuffled, rows, rows));
  emulator::profiler = following = nullptr;
  return profiler.finish();
}

}  // namespace mlp::analysis
