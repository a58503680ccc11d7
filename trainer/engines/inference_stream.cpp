// An InferenceStream whose products are the graph engine's.

#include "inference_stream.h"

#include <algorithm>
#include <utility>

#include "common/device_data.h"
#include "common/step_work.h"
#include "graph/forward.h"

namespace mlp {

class GraphStream : public InferenceStream {
 public:
  GraphStream(Device& device, Dataset&& form, const ColumnBounds& bounds, const Network& network,
              const std::vector<double>& weights, Link link)
      : device_(device),
        form_(std::move(form)),
        data_(device, form_),
        forward_(device, network, weights, form_.rows, device.gpu()),
        link_(link),
        outputs_(network.outputs()),
        lows_(device, bounds.lows),
        highs_(device, bounds.highs),
        answers_(device, size_t(form_.rows) * outputs_),
        hostAnswers_(device, answers_.size(), Memory::kPinnedHost),
        hostCells_(device,
                   size_t(form_.rows) * form_.features * (isFloat64() ? sizeof(double) : sizeof(float)),
                   Memory::kPinnedHost),
        marks_(device, form_.rows, Memory::kPinnedHost) {
    device.synchronize();  // the pinned memory is being cleared
  }

  void* cells() override { return hostCells_.data(); }

  std::vector<size_t> run(int rows, double* answers) override {
    uint8_t* marks = marks_.data();
    std::fill_n(marks, rows, 0);
    const Matrix<const float> features = data_.replaceCells(hostCells_.data(), rows);
    isFloat64() ? markRowsBeyond<double>(rows) : markRowsBeyond<float>(rows);
    const AnswerRows work{link_, forward_.run(features), answers_.matrix(rows, outputs_), marks};
    if (outputs_ <= AnswerShortRows::kMostOutputs) {
      launchEntryWork("answerRowsKernel", 1, rows, AnswerShortRows{work});
    } else {
      launchRowWork("answerRowsKernel", rows, work);
    }
    device_.copy(hostAnswers_.data(), answers_.data(), work.answers.size() * sizeof(double));
    std::copy_n(hostAnswers_.data(), work.answers.size(), answers);
    std::vector<size_t> marked;
    for (int row = 0; row < rows; ++row) {
      if (marks[row] != 0) marked.push_back(row);
    }
    return marked;
  }

 private:
  bool isFloat64() const { return std::holds_alternative<CellArray<double>>(form_.cells); }

  template <class Stored>
  void markRowsBeyond(int rows) {
    const MarkRowsBeyond<Stored> work{static_cast<const Stored*>(data_.replacedCells()), form_.features,
                                      lows_.data(), highs_.data(), marks_.data()};
    launchEntryWork("markRowsBeyondKernel", 1, rows * form_.features, work);
  }

  Device& device_;
  Dataset form_;
  DeviceData data_;
  graph::Forward forward_;
  Link link_;
  int outputs_;
  Buffer<double> lows_, highs_, answers_, hostAnswers_;
  Buffer<char> hostCells_;
  Buffer<uint8_t> marks_;
};

std::unique_ptr<InferenceStream> makeInferenceStream(Device& device, Dataset&& form,
                                                     const ColumnBounds& bounds, const Network& network,
                                                     const std::vector<double>& weights, Link link) {
  return std::make_unique<GraphStream>(device, std::move(form), bounds, network, weights, link);
}

}  // namespace mlp
