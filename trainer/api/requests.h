// What a caller asks of training, and how it hears back while that runs.
//
// Nothing in api/ reads a flag, prints, writes a file or touches a signal, and no two calls share any state.
// Its messages name a setting in the caller's words: see base/setting_name.h.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "../data/request.h"
#include "../engines/engine.h"
#include "../files/model_file.h"

namespace mlp {

// A model or a checkpoint, with the name by which messages call it.
struct SavedModel {
  std::string name;
  ModelFile file;
};

// The recipe that the other settings change.
enum class Preset : uint8_t { kAuto, kCapstone, kBest };
constexpr const char* kPresetNames[] = {"auto", "capstone", "best"};

// How a run goes on from `init`, as with scikit-learn's warm_start and partial_fit. Both count on from the
// epochs and rows that the model has had, and the second takes over its optimiser's state too.
enum class Sequel : uint8_t { kNone, kWarmStart, kPartialFit };

// What the caller says about one model. The rest comes from the preset and the data, or from a checkpoint.
struct Settings {
  std::optional<Preset> preset;
  std::shared_ptr<const SavedModel> init;  // the weights to start from
  Sequel sequel = Sequel::kNone;

  std::optional<std::vector<int>> hidden;  // the hidden layers' widths
  std::optional<Activation> activation;
  bool bias = true;

  // As in Recipe.
  std::optional<int> epochs;
  std::optional<int> batch;
  std::optional<Loss> loss;
  std::optional<double> labelSmoothing;
  std::optional<double> dropout;
  std::optional<Optimizer> optimizer;
  std::optional<double> learningRate;
  std::optional<double> momentum;
  std::optional<double> weightDecay;
  std::optional<double> clipNorm;
  std::optional<Schedule> schedule;
  std::optional<Shuffle> shuffle;
  std::optional<int> patience;
  std::optional<uint64_t> seed;
  std::optional<Precision> precision;
  std::optional<Metric> metric;
  std::optional<ClassWeights> classWeights;
  std::vector<double> givenWeights;  // one for each class
  std::optional<Convention> convention;
  std::optional<double> alpha;
  std::optional<bool> nesterov;
  std::optional<double> beta1;  // the momentum, where the optimiser is Adam
  std::optional<double> beta2;
  std::optional<double> epsilon;
  std::optional<double> power;
  std::optional<double> tolerance;
  std::optional<int> noChange;
  bool earlyStopping = false;
  std::optional<int> evaluations;

  Task task() const { return loss ? taskOf(*loss) : Task::kAuto; }
  bool isBest() const { return preset == Preset::kBest; }
};

constexpr double kDefaultValidation = 0.1;

struct TrainRequest {
  DataRequest data;                  // its task, validation share and split seed are filled in from the rest
  std::optional<double> validation;  // by default 0, or kDefaultValidation for early stopping
  Settings settings;
  int folds = 0;                               // to cross-validate in; 0 for none
  std::shared_ptr<const SavedModel> resume;    // a checkpoint, which then takes the place of settings.init
  std::optional<Preprocessing> preprocessing;  // to use in place of fitting one, if `data` agrees with it
  DeviceRequest device;
  EngineKind engine = EngineKind::kAuto;
  int alike = 1;  // how many such models `auto` is to find the quicker device for; with 0 it takes a GPU
  std::function<void()> beforeGpu = [] {};  // is called before one is opened; it may wait, or throw
};

// Each is called on the caller's thread. One that throws ends the call.
struct Callbacks {
  // A line that says what was understood or decided.
  std::function<void(const std::string& line)> note = [](const std::string&) {};
  // How far a task has come, from 0 to 1, about 20 times a second.
  std::function<void(const std::string& task, double fraction, const std::string& detail)> progress =
      [](const std::string&, double, const std::string&) {};
  // Asked as often. If it says yes, any checkpoint is handed over and an Error is thrown.
  std::function<bool()> shouldStop = [] { return false; };
};

}  // namespace mlp
