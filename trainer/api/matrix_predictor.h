// Predicts for a caller's matrix of plain numbers where it lies, at the speed of the bus.
//
// Each thread takes a piece of the rows at a time. For a GPU it only copies the piece, through an
// InferenceStream of its own. A row with a far value is rare, and needs what data/ knows of bounds and
// warnings. So such rows are only found here, and the caller sends them the general way.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "../data/preprocess/unusual.h"
#include "../engines/inference.h"
#include "../engines/inference_stream.h"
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
      : device_(device),
        model_(model),
        float64_(float64),
        onGpu_(predictsOnGpu(device, model.network, model.recipe.precision)) {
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
      const double large =
          std::min(kOtherScale * std::max(-fitted.lows[i], fitted.highs[i]), limits::kLargestValue);
      usual_.lows.push_back(std::max({low, rule.least, -large}));
      usual_.highs.push_back(std::min({high, rule.most, large}));
      largeSizes_.push_back(large);
      smallSizes_.push_back(std::fabs(rule.fill) / kOtherScale);
    }
  }

  // Writes Answers::numbers for each row. Returns the rows, in rising order, whose answers are to be
  // replaced; or nothing if the matrix must be judged as a whole, since it has many such rows, or a gap, or
  // may be in another scale.
  std::optional<Rows> predict(const TableInMemory& given, double* answers) {
    if (given.rows >= kManyRows && hasSmallColumn(given)) return {};
    Findings findings;
    const size_t least = device_.isGpu() ? kLeastGpuRows : kLeastCpuWork / model_.weights.size() + 1;
    const size_t each = std::min(std::max(ceilDiv(given.rows, streams_.size()), least), pieceRows_);
    std::atomic<size_t> next{0};
    device_.threads().forEach(int(std::min(streams_.size(), ceilDiv(given.rows, each))), [&](int stream) {
      device_.backend().attachThread();
      for (size_t first = 0; !findings.tooUnusual && (first = next.fetch_add(each)) < given.rows;)
        predictPiece(streamAt(stream), given, first, std::min(each, given.rows - first), answers, findings);
    });
    if (findings.tooUnusual) return {};
    std::sort(findings.unusual.begin(), findings.unusual.end());
    return std::move(findings.unusual);
  }

 private:
  // Any less is over before another thread has woken.
  static constexpr size_t kLeastGpuRows = 3072;
  static constexpr size_t kLeastCpuWork = 1 << 23;  // multiply-adds

  struct Findings {
    Rows unusual;
    std::atomic<bool> tooUnusual{false};
    std::mutex mutex;
  };

  // What one thread works in: on a GPU the first, and else the second.
  struct Stream {
    std::unique_ptr<InferenceStream> gpu;
    Dataset piece;
  };

  double sizeAt(const TableInMemory& given, size_t row, size_t column) const {
    const ptrdiff_t at = ptrdiff_t(row) * given.rowStride + ptrdiff_t(column) * given.columnStride;
    return std::fabs(float64_ ? static_cast<const double*>(given.matrix)[at]
                              : static_cast<const float*>(given.matrix)[at]);
  }

  // Whether all of some column's cells are small. As a rule, the first few rows clear every column.
  bool hasSmallColumn(const TableInMemory& given) const {
    std::vector<size_t> suspects;
    for (size_t column = 0; column < given.width; ++column) {
      if (smallSizes_[column] > 0) suspects.push_back(column);
    }
    for (size_t row = 0; row < given.rows && !suspects.empty(); ++row) {
      const auto isCleared = [&](size_t column) { return sizeAt(given, row, column) > smallSizes_[column]; };
      suspects.erase(std::remove_if(suspects.begin(), suspects.end(), isCleared), suspects.end());
    }
    return !suspects.empty();
  }

  bool hasLargeCellOrGap(const TableInMemory& given, size_t row) const {
    for (size_t column = 0; column < given.width; ++column) {
      if (!(sizeAt(given, row, column) <= largeSizes_[column])) return true;
    }
    return false;
  }

  Link link() const {
    const Preprocessing& fitted = model_.preprocessing;
    return fitted.classifies() ? Link::kSoftmax : fitted.isMultilabel() ? Link::kSigmoid : Link::kNone;
  }

  Stream& streamAt(int index) {
    Stream& stream = streams_[index];
    if (stream.gpu || stream.piece.rows > 0) return stream;
    Dataset form;
    form.rows = int(pieceRows_);
    form.features = model_.network.inputs();
    const size_t count = pieceRows_ * form.features;
    form.cells = float64_ ? Cells(std::vector<double>(count)) : Cells(std::vector<float>(count));
    form.offsets = model_.preprocessing.inputs.offsets;
    form.divisors = model_.preprocessing.inputs.divisors;
    if (onGpu_) {
      stream.gpu =
          makeInferenceStream(device_, std::move(form), usual_, model_.network, model_.weights, link());
    } else {
      stream.piece = std::move(form);
    }
    return stream;
  }

  void predictPiece(Stream& stream, const TableInMemory& given, size_t first, size_t rows, double* answers,
                    Findings& findings) const {
    const size_t outputs = model_.network.outputs();
    double* own = answers + first * outputs;
    const auto answerOnHost = [&](std::vector<double> values) {
      const Answers found =
          answersFor(device_.threads(), model_, {given.name, true}, int(first), std::move(values));
      std::copy(found.numbers.begin(), found.numbers.end(), own);
    };
    if (stream.gpu) {
      copyRows(given, first, rows, stream.gpu->cells());
      record(given, first, stream.gpu->run(int(rows), own), findings);
      if (link() == Link::kNone && !findings.tooUnusual) answerOnHost({own, own + rows * outputs});
      return;
    }
    void* cells = std::visit([](auto& all) -> void* { return all.writable().data(); }, stream.piece.cells);
    copyRows(given, first, rows, cells);
    record(given, first, rowsBeyond(cells, float64_, rows, usual_), findings);
    if (findings.tooUnusual) return;
    stream.piece.rows = int(rows);
    answerOnHost(simdOutputs(device_.threads(), stream.piece, model_.network, model_.weights,
                             model_.recipe.precision == Precision::kF64));
  }

  // `unusual` is counted from the row `first`.
  void record(const TableInMemory& given, size_t first, const Rows& unusual, Findings& findings) const {
    for (const size_t row : unusual) {
      if (hasLargeCellOrGap(given, first + row)) findings.tooUnusual = true;
    }
    const std::lock_guard<std::mutex> lock(findings.mutex);
    for (const size_t row : unusual) findings.unusual.push_back(first + row);
    if (findings.unusual.size() > given.rows / 8) findings.tooUnusual = true;
  }

  Device& device_;
  const Model& model_;
  bool float64_;
  bool onGpu_;
  size_t pieceRows_;
  ColumnBounds usual_;                           // the bounds within which a cell needs no care
  std::vector<double> largeSizes_, smallSizes_;  // of each column: beyond these, it may be in another scale
  std::vector<Stream> streams_;                  // each is made when it is first needed
};

}  // namespace mlp
