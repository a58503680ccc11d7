// Saved models: one that training starts from, and one that eval or predict applies to the user's rows.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "base/console.h"
#include "../../api/device_choice.h"
#include "../options/typed.h"

namespace mlp::cli {

// Null if there is no path.
inline std::shared_ptr<const SavedModel> readSaved(const std::string& path) {
  return path.empty() ? nullptr : std::make_shared<const SavedModel>(SavedModel{path, readModelFile(path)});
}

class ModelOnRows {
 public:
  ModelOnRows(const ModelCommand& command, TargetUse targets)
      : model_(readModel(command.model)),
        loaded_(loadRows(command.request.data, model_.preprocessing, targets)),
        device_(deviceToPredict(command.request.device, model_, loaded_.data.rows)),
        rows_(device_, loaded_.data) {
    for (const std::string& note : loaded_.notes) printMessage(note);
    printMessage(device_.description());
  }

  const Model& model() const { return model_; }
  const KeptColumns& kept() const { return loaded_.kept; }
  DeviceData& rows() { return rows_; }

 private:
  static Model readModel(const std::string& path) {
    ModelFile file = readModelFile(path);
    if (file.foreign) {
      printMessage("warning: " + path +
                   " holds only weights, so ReLU and unscaled columns are assumed. To say otherwise, pass it "
                   "through train --init " +
                   path + " --epochs 0, with --activation and --scale");
    }
    return std::move(file.model);
  }

  Model model_;
  LoadedRows loaded_;
  Device device_;
  DeviceData rows_;
};

}  // namespace mlp::cli
