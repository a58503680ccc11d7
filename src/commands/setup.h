// From train's flags to data on a device and a model to train. Shared by train, sweep and bench:
//
//   TrainingSetup setup(options);
//   const Model model = setup.plan(options);
//   const Job job{setup.train(), model.network, {model.recipe}};
//   train(*makeEngine(engineRequest(options), job), job, {startOf(model)});
#pragma once

#include <algorithm>
#include <future>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "../data/load.h"
#include "../engines/device_data.h"
#include "../model/model_file.h"
#include "defaults.h"
#include "device_options.h"
#include "training_flags.h"

namespace mlp {

// The saved models that runs start from, by path.
using StartingModels = std::map<std::string, ModelFile>;

inline StartingModels readInit(const Options& options) {
  if (!options.has("--init")) return {};
  return {{options.text("--init"), readModelFile(options.text("--init"))}};
}

// A planned model has weights only if they came from a file.
inline Run startOf(const Model& model) {
  return TrainingState{
      model.weights.empty() ? initialWeights(model.network, model.recipe.seed) : model.weights, {}, {}};
}

class TrainingSetup {
 public:
  explicit TrainingSetup(const Options& options)
      : TrainingSetup(options, deviceRequest(options), readInit(options)) {}

  // Opening a GPU takes about as long as reading the data, so the two overlap.
  TrainingSetup(const Options& options, const DeviceRequest& device, StartingModels starts)
      : starts_(std::move(starts)),
        loading_(startLoading(options)),
        device_(device),
        data_(loading_.get()),
        defaults_(data_.train, data_.preprocessing),
        train_(device_, data_.train),
        validation_(device_, data_.validation),
        test_(device_, data_.test) {}

  Device& device() { return device_; }
  const TrainingData& data() const { return data_; }
  DeviceData& train() { return train_; }
  DeviceData& validation() { return validation_; }
  DeviceData& test() { return test_; }

  // Says what was understood of the data, and where it will be trained on.
  void describe() const {
    for (const std::string& note : data_.notes) printMessage(note);
    printMessage(device_.description());
  }

  // Of the rows that decide the weights.
  std::string fingerprint() const {
    return hexDigits(mlp::fingerprint(data_.train)) + hexDigits(mlp::fingerprint(data_.validation));
  }

  // The network and recipe that the flags give on this data. A sweep asks once for each of its models.
  Model plan(const Options& options) const {
    const Preprocessing& preprocessing = data_.preprocessing;
    // Named first: g++ 12 frees a member in nested braces twice if a later initialiser throws.
    const Network network{{preprocessing.features(), kDefaultHiddenWidth, preprocessing.outputs()}};
    Model model{network, recipeFor(options), preprocessing, {}};
    if (!options.has("--init")) {
      model.network = withFlags(model.network, options);
      return model;
    }
    const std::string path = options.text("--init");
    const Model& start = starts_.at(path).model;
    const std::string holds = "holds a " + start.network.shape() + " network";
    if (start.network.inputs() != preprocessing.features() ||
        start.network.outputs() != preprocessing.outputs()) {
      throw badFile(path, holds + format(", but the data has %d features and needs %d outputs",
                                         preprocessing.features(), preprocessing.outputs()));
    }
    model.network = withFlags(start.network, options);
    if (model.network.widths != start.network.widths)
      throw badFile(path, holds + ", which --hidden contradicts; leave that out");
    if (model.network.bias != start.network.bias)
      throw badFile(path, holds + " with biases, which --no-bias contradicts");
    model.weights = start.weights;
    return model;
  }

 private:
  // Our own weights expect their inputs scaled, and their classes ordered, as when they were trained.
  std::future<TrainingData> startLoading(const Options& options) const {
    checkTrainingFlags(options);
    DataRequest request = dataRequest(options);
    const Preprocessing* saved = nullptr;
    std::string note;
    if (!starts_.empty()) {
      const auto& [path, start] = *starts_.begin();
      request.modelInputs = start.model.network.inputs();
      if (!start.foreign) {
        saved = agreesWith(start.model.preprocessing, request) ? &start.model.preprocessing : nullptr;
        note = saved != nullptr
                   ? "columns, scaling and classes are those of " + path
                   : "the data flags differ from those of " + path + ", so the preprocessing is fitted anew";
      }
    }
    return std::async(std::launch::async, [request, saved, note] {
      TrainingData data = loadTrainingData(request, saved);
      if (!note.empty()) data.notes.push_back(note);
      return data;
    });
  }

  Recipe recipeFor(const Options& options) const {
    const bool byHand = options.has("--optimizer") || options.has("--lr") || options.has("--momentum");
    Recipe recipe = byHand ? defaults_.plain(options.choice("--optimizer", Optimizer::kSgd, kOptimizerNames))
                           : defaults_.tuned();
    if (wantsCapstoneRecipe(options)) {
      const Loss loss = recipe.loss;
      recipe = capstoneRecipe();
      recipe.loss = loss;
    } else if (recipe.optimizer == Optimizer::kSgd) {
      // A smaller batch has a noisier gradient, and takes a rate smaller in proportion.
      const int batch = std::min(withFlags(recipe, options).batch, recipe.batch);
      recipe.learningRate *= double(batch) / recipe.batch;
    }
    recipe = withFlags(recipe, options);
    recipe.batch = recipe.batchRows(data_.train.rows);
    if (recipe.patience > 0 && data_.validation.rows == 0)
      throw badUsage("--patience needs rows to judge by; give --validation above 0");
    return recipe;
  }

  StartingModels starts_;
  std::future<TrainingData> loading_;
  Device device_;
  TrainingData data_;
  DefaultRecipes defaults_;
  DeviceData train_;
  DeviceData validation_;
  DeviceData test_;
};

}  // namespace mlp
