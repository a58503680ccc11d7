// Predicts for a caller's matrix of plain numbers where it lies, at the speed of the bus.
//
// Each thread takes a piece of the rows at a time, through an InferenceStream of its own. It checks the piece
// while that is in its cache from the copy. A row with a far value is rare, and needs what data/ knows of
// bounds and warnings. So such rows are only found here, and the caller sends them the general way.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "../data/preprocess/unusual.h"
#include "../engines/inference.h"
#include "scoring.h"

namespace mlp {

class MatrixPredictor {
 public:
  // Whether each of the matrix's columns is one feature, which needs only to be standardised.
  static bool serves(const Preprocessing& fitted, const TableInMemory& given) {
    const auto isPlain = [](const ColumnRule& rule) {
      return rule.role == ColumnRule::kTarget ||
             (rule.role == ColumnRule::kNumber && rule.features() == 1 && !rule.ramps && rule.unit.empty());
    };
    return given.matrix != nullptr && given.rowStarts == nullptr && given.rows > 0 &&
           given.rows <= limits::kRows && given.width == size_t(fitted.features()) &&
           fitted.scale == Scale::kStandard && !fitted.byteArithmetic && fitted.transposeRows == 0 &&
           !fitted.lows.empty() && std::all_of(fitted.columns.begin(), fitted.columns.end(), isPlain);
  }

  // For matrices of doubles, or of floats. Its pieces are sized for one of `mostRows` or fewer, but it takes
  // any. The model must outlast the calls.
  MatrixPredictor(Device& device, const Model& model, bool float64, size_t mostRows)
      : device_(device), model_(model), float64_(float64) {
    constexpr size_t kPieceBytes = 1 << 20;  // stays in a core's L2 cache
    constexpr size_t kPieceValues = 1 << 22;
    constexpr size_t kMostWeights = 1 << 26;  // each stream has its own
    const Preprocessing& fitted = model.preprocessing;
    const size_t fitting =
        std::min<size_t>(kPieceBytes / (fitted.features() * (float64 ? sizeof(double) : sizeof(float))),
                         kPieceValues / model.network.unitCount());
    pieceRows_ = std::min(std::max<size_t>(fitting, 256), mostRows);
    streams_.resize(std::clamp<size_t>(kMostWeights / model.weights.size(), 1, device.threads().size()));
    for (size_t i = 0; i < fitted.columns.size(); ++i) {
      const ColumnRule& rule = fitted.columns[i];
      if (rule.role == ColumnRule::kTarget) continue;
      const auto [low, high] = usualRange(fitted, i);
      usual_.lows.push_back(std::max(low, rule.least));
      usual_.highs.push_back(std::min(high, rule.most));
      largeSizes_.push_back(
          std::min(kOtherScale * std::max(-fitted.lows[i], fitted.highs[i]), limits::kLargestValue));
      smallSizes_.push_back(std::fabs(rule.fill) / kOtherScale);
    }
  }

  // Writes Answers::numbers for each row. Returns the rows, in rising order, whose answers are to be
  // replaced; or nothing if the matrix must be judged as a whole, since it has many such rows, or a gap, or
  // may be in another scale.
  std::optional<Rows> predict(const TableInMemory& given, double* answers) {
    const size_t width = given.width;
    Findings findings{{std::vector(width, HUGE_VAL), std::vector(width, -HUGE_VAL)}};
    const size_t least = device_.isGpu() ? kLeastGpuRows : kLeastCpuWork / model_.weights.size() + 1;
    const size_t each = std::min(std::max(ceilDiv(given.rows, streams_.size()), least), pieceRows_);
    std::atomic<size_t> next{0};
    device_.threads().forEach(int(std::min(streams_.size(), ceilDiv(given.rows, each))), [&](int stream) {
      device_.backend().attachThread();
      for (size_t first = 0; !findings.tooUnusual && (first = next.fetch_add(each)) < given.rows;)
        predictPiece(streamAt(stream), given, first, std::min(each, given.rows - first), answers, findings);
    });
    for (size_t i = 0; i < width && given.rows >= kManyRows; ++i) {
      if (std::max(-findings.all.lows[i], findings.all.highs[i]) <= smallSizes_[i] && smallSizes_[i] > 0)
        return {};
    }
    if (findings.tooUnusual) return {};
    std::sort(findings.unusual.begin(), findings.unusual.end());
    return std::move(findings.unusual);
  }

 private:
  // Any less is over before another thread has woken.
  static constexpr size_t kLeastGpuRows = 3072;
  static constexpr size_t kLeastCpuWork = 1 << 23;  // multiply-adds

  struct Findings {
    Extremes all;
    Rows unusual{};
    std::atomic<bool> tooUnusual{false};
    std::mutex mutex{};
  };

  InferenceStream& streamAt(int index) {
    if (streams_[index]) return *streams_[index];
    Dataset form;
    form.rows = int(pieceRows_);
    form.features = model_.network.inputs();
    const size_t count = pieceRows_ * form.features;
    form.cells = float64_ ? Cells(std::vector<double>(count)) : Cells(std::vector<float>(count));
    form.offsets = model_.preprocessing.inputs.offsets;
    form.divisors = model_.preprocessing.inputs.divisors;
    streams_[index] = std::make_unique<InferenceStream>(device_, std::move(form), model_.network,
                                                        model_.weights, model_.recipe.precision);
    return *streams_[index];
  }

  void predictPiece(InferenceStream& stream, const TableInMemory& given, size_t first, size_t rows,
                    double* answers, Findings& findings) const {
    copyRows(given, first, rows, stream.cells());
    const Extremes own = extremesOf(stream.cells(), float64_, rows, given.width);
    bool allUsual = true;
    for (size_t i = 0; i < given.width; ++i)
      allUsual = allUsual && own.lows[i] >= usual_.lows[i] && own.highs[i] <= usual_.highs[i];
    const Rows unusual = allUsual ? Rows() : rowsBeyond(stream.cells(), float64_, rows, usual_);
    {
      const std::lock_guard<std::mutex> lock(findings.mutex);
      for (const size_t row : unusual) findings.unusual.push_back(first + row);
      for (size_t i = 0; i < given.width; ++i) {
        findings.all.lows[i] = std::min(findings.all.lows[i], own.lows[i]);
        findings.all.highs[i] = std::max(findings.all.highs[i], own.highs[i]);
        if (std::max(-own.lows[i], own.highs[i]) > largeSizes_[i]) findings.tooUnusual = true;
      }
      if (findings.unusual.size() > given.rows / 8) findings.tooUnusual = true;
    }
    if (findings.tooUnusual) return;
    const Answers found =
        answersFor(device_.threads(), model_, {given.name, true}, int(first), stream.outputs(int(rows)));
    std::copy(found.numbers.begin(), found.numbers.end(), answers + first * model_.network.outputs());
  }

  Device& device_;
  const Model& model_;
  bool float64_;
  size_t pieceRows_;
  Extremes usual_;                               // the bounds within which a cell needs no care
  std::vector<double> largeSizes_, smallSizes_;  // of each column: beyond these, it may be in another scale
  std::vector<std::unique_ptr<InferenceStream>> streams_;  // each is made when it is first needed
};

}  // namespace mlp
