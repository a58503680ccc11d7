// What training one model or many starts with: the data, read and on a device.
//
//   TrainingSetup setup(request);
//   const Plan plan = setup.plan(request.settings);
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "../data/load.h"
#include "defaults.h"
#include "requests.h"

namespace mlp {

// One model to train, with nothing left open but what only trials can settle.
struct Plan {
  Network network;
  Recipe recipe;
  std::shared_ptr<const SavedModel> init;  // null to start from the seed's weights
  bool byTrials = false;  // trials will settle the length of the run, and what `said` leaves open
  Settings said{};
};

// Refuses settings that would suit no data, without waiting for the data to be read.
void checkSettings(const Settings& settings);

class TrainingSetup {
 public:
  explicit TrainingSetup(const TrainRequest& request);

  // A fold's: these of the whole's training rows, in rising order, are its test rows. With no device it
  // has the whole's.
  TrainingSetup(TrainingSetup& whole, const std::vector<int>& heldOut, const Settings& settings,
                std::shared_ptr<Device> device);

  Device& device() { return *device_; }
  const TrainingData& data() const { return data_; }
  DeviceData& train() { return train_; }
  DeviceData& validation() { return validation_; }
  DeviceData& test() { return test_; }

  // Says what was understood of the data, and where it will be trained on.
  void describe(const Callbacks& callbacks) const;

  // Of the rows that decide the weights.
  std::string fingerprint() const;

  Plan plan(const Settings& settings) const;

 private:
  struct Loaded;

  static Loaded loadWhileOpening(const TrainRequest& request);
  TrainingSetup(Loaded loaded, bool scaleIsNamed);

  std::shared_ptr<Device> device_;
  bool scaleIsNamed_;
  TrainingData data_;
  DefaultRecipes defaults_;
  DeviceData train_;
  DeviceData validation_;
  DeviceData test_;
};

}  // namespace mlp
