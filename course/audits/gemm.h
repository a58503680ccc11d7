// Runs the learner's GEMM on host arrays, and judges the result by the operands that it was given.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "kernel_call.h"

namespace mlp::course::audited {

// A product in float64, in parts that a suspect can get wrong one at a time.
struct Product {
  View a;  // m x k and k x n, however they are stored
  View b;
  const float* bias;
  bool relu;
  bool biasLast = false;
  int biasTimes = 1;

  Array2d values() const {
    const Array2d sums = product(a, b);
    return tabulate(sums.rows, sums.cols, [&](int row, int col) {
      const double added = bias != nullptr ? biasTimes * double(bias[col]) : 0;
      if (biasLast && relu) return std::max(sums(row, col), 0.0) + added;
      const double sum = sums(row, col) + added;
      return relu ? std::max(sum, 0.0) : sum;
    });
  }

  template <class Change>
  Suspect suspect(const std::string& cause, Change change) const {
    Product mistaken = *this;
    change(mistaken);
    return {cause, [mistaken] { return mistaken.values(); }};
  }
};

inline Diagnosis diagnoseGemm(const Product& right, const Comparison& comparison) {
  Diagnosis diagnosis{
      {right.suspect("the epilogue's bias is not added", [](Product& p) { p.bias = nullptr; }),
       right.suspect(right.relu ? "the epilogue's ReLU is not applied"
                                : "ReLU is applied though epilogue.relu is false",
                     [](Product& p) { p.relu = !p.relu; }),
       right.suspect("the bias is added after the ReLU, not before", [](Product& p) { p.biasLast = true; }),
       right.suspect("`a` is read as if it were not transposed",
                     [](Product& p) {
                       p.a = {p.a.data, p.a.rows, p.a.cols};
                     }),
       right.suspect("`b` is read as if it were not transposed",
                     [](Product& p) {
                       p.b = {p.b.data, p.b.rows, p.b.cols};
                     })},
      "it read past the edge of an operand, or a tile entry that nothing wrote; guard the row, the column "
      "and k of each load, and fill the rest of the tile with zeros",
      "each index and stride, that the edge of a tile is zero, the barriers, that the tiles are __shared__, "
      "and that the sum starts at zero"};
  diagnosis.isOfProduct = true;
  const int depth = right.a.cols;
  const auto stopsAfter = [&](int kept, const char* advice) {
    if (kept >= depth) return;
    diagnosis.suspects.push_back(
        right.suspect(format("the sum stops after %d of its %d terms; %s", kept, depth, advice),
                      [&](Product& p) { p.a.cols = p.b.rows = kept; }));
  };
  constexpr int kTiles[] = {1, 4, 8, 16, 32, 64};
  for (const int tile : kTiles)
    stopsAfter((depth - 1) / tile * tile, "the last tile counts even if it is partial");
  for (const int tile : kTiles) {
    for (const int side : {right.a.rows, right.b.cols})
      stopsAfter(roundUp(side, tile), "it runs to k, not to m or n");
  }
  for (const int pieces : {2, 3, 4, 8, 16, 32, 64, 128}) {
    for (const int times : {ceilDiv(depth, pieces), pieces}) {
      if (right.bias == nullptr || times == 1) continue;
      diagnosis.suspects.push_back(right.suspect(
          format("the bias is added %d times, once for each tile or part of k; add it once, to the whole sum",
                 times),
          [&](Product& p) { p.biasTimes = times; }));
    }
  }
  // Half precision is 8,192 times coarser than float32, and most of the allowance is slack.
  if (comparison.share < 300) {
    diagnosis.toCheck =
        "the values are close, so precision is lost (keep operands and sums in float32), or a few terms are";
  }
  return diagnosis;
}

inline bool holdsSmallIntegers(const float* values, size_t count) {
  return std::all_of(values, values + count,
                     [](float value) { return std::fabs(value) <= 4 && value == std::floor(value); });
}

inline void gemm(const Audit& audit, Layout layout, Matrix<const float> a, Matrix<const float> b,
                 Matrix<float> out, Epilogue epilogue) {
  const bool aTransposed = layout == Layout::kAtB;
  const bool bTransposed = layout == Layout::kABt;
  const int depth = aTransposed ? a.rows : a.cols;
  const std::string aName = audit.nameOf(a.data, "a");
  const std::string bName = audit.nameOf(b.data, "b");
  const std::string biasName = audit.nameOf(epilogue.bias, "bias");
  const std::string outName = audit.nameOf(out.data, "out");
  std::string formula = aName + (aTransposed ? "^T " : " ") + bName + (bTransposed ? "^T" : "");
  if (epilogue.bias != nullptr) formula += " + " + biasName;
  if (epilogue.relu) formula = "relu(" + formula + ")";
  const char* layoutName = aTransposed ? "kAtB" : (bTransposed ? "kABt" : "kAB");

  KernelCall call(audit, "gemm", "gemm",
                  format("%s = %s with layout %s, m %d, n %d, k %d", outName.c_str(), formula.c_str(),
                         layoutName, out.rows, out.cols, depth));
  const float* bias = epilogue.bias != nullptr ? call.input(biasName, epilogue.bias, out.cols) : nullptr;
  call.run(audit.kernels.gemm, layout, call.input(aName, a), call.input(bName, b), call.output(outName, out),
           Epilogue{bias, epilogue.relu});

  const auto productOf = [&](const Array2d& left, const Array2d& right, Epilogue then) {
    return Product{aTransposed ? left.view().transposed() : left.view(),
                   bTransposed ? right.view().transposed() : right.view(), then.bias, then.relu};
  };
  const Array2d left = arrayOf(a);
  const Array2d right = arrayOf(b);
  const Product rightProduct = productOf(left, right, epilogue);
  // Rounding errors grow with the sizes of the terms, however much of the sum cancels.
  const Array2d sizes = productOf(magnitudes(left), magnitudes(right), {}).values();
  // Small integers add up alike in every order, so they are allowed no error.
  const bool exact = holdsSmallIntegers(a.data, a.size()) && holdsSmallIntegers(b.data, b.size()) &&
                     holdsSmallIntegers(epilogue.bias, bias != nullptr ? out.cols : 0);
  // A __half keeps nothing below 2^-24.
  const double floor = audit.operandError > 0 ? 0x1p-24 * (largest(left) + largest(right)) : FLT_MIN;
  const Wanted wanted{rightProduct.values(), tabulate(out.rows, out.cols, [&](int row, int col) {
                        const double size =
                            sizes(row, col) + (bias != nullptr ? std::fabs(epilogue.bias[col]) : 0);
                        return exact ? 0 : (sumTolerance(depth) + audit.operandError) * size + depth * floor;
                      })};
  const Comparison comparison(arrayOf(out), wanted);
  if (comparison.passed()) return;
  Diagnosis diagnosis = diagnoseGemm(rightProduct, comparison);
  if (audit.kernels.usesTensorCores && audit.operandError == 0)
    diagnosis.toCheck +=
        "; tensor cores get their own precision only where a course allows it (TENSOR_CORES=1)";
  diagnosis.experiment = [&]() -> std::string {
    if (bias == nullptr && !epilogue.relu) return "";
    std::vector<float> bare(out.size());
    try {
      gemm(audit, layout, a, b, {bare.data(), out.rows, out.cols}, {});
    } catch (const Error&) {
      return "";
    }
    diagnosis.toCheck = "that the column's bias is added once, to the whole sum, and ReLU applied after that";
    return "the product alone is right, so the epilogue is wrong\n  ";
  };
  call.expect(outName, out, wanted, diagnosis);
}

}  // namespace mlp::course::audited
