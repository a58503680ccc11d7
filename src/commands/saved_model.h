// What eval and predict both start with: a saved model, and the user's rows on a device.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "../data/load.h"
#include "../engines/metrics.h"
#include "device_options.h"
#include "training_flags.h"

namespace mlp {

class ModelOnRows {
 public:
  ModelOnRows(const Options& options, TargetUse targets)
      : model_(readModel(options.required("--model"))),
        device_(deviceRequest(options)),
        loaded_(loadRows(dataRequest(options), model_.preprocessing, targets)),
        rows_(device_, loaded_.data),
        source_(options.text("--data", "the bundled data")) {
    for (const std::string& note : loaded_.notes) printMessage(note);
    printMessage(device_.description());
  }

  const Model& model() const { return model_; }
  DeviceData& rows() { return rows_; }

  // An overflow would otherwise pass for a prediction of the first class.
  void requireFinite(const std::vector<double>& outputs) const {
    const auto bad = std::find_if(outputs.begin(), outputs.end(), [](double x) { return !std::isfinite(x); });
    if (bad == outputs.end()) return;
    throw badFile(source_,
                  format("row %td makes the model overflow; its values are far beyond those trained on",
                         (bad - outputs.begin()) / model_.network.outputs() + 1));
  }

 private:
  static Model readModel(const std::string& path) {
    ModelFile file = readModelFile(path);
    if (file.foreign) {
      printMessage(path +
                   " holds only weights, so ReLU and unscaled columns are assumed. To say otherwise, pass it "
                   "through train --init " +
                   path + " --epochs 0");
    }
    return std::move(file.model);
  }

  Model model_;
  Device device_;
  LoadedRows loaded_;
  DeviceData rows_;
  std::string source_;
};

// Rows x targets, from the network's units to the user's.
inline std::vector<double> inUsersUnits(const Preprocessing& preprocessing, std::vector<double> values) {
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = preprocessing.unscale(int(i % preprocessing.outputs()), values[i]);
  return values;
}

}  // namespace mlp
