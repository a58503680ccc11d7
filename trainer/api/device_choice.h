// Whether `auto` takes the GPU. Float32 and float64 have the same bits on every device, so only the time
// counts.
#pragma once

#include <algorithm>
#include <atomic>

#include "../engines/engines.h"
#include "plan.h"

namespace mlp {

// What one core needs for that many multiply-adds, with the work around them.
inline double coreSeconds(double multiplyAdds) { return multiplyAdds / 2.5e10; }

// Settles `auto` as the CPU unless a GPU would save more than it takes to open. That is paid once in a
// process, so what small calls could have saved adds up, and a long series of them comes to use the GPU too.
inline DeviceRequest weighed(DeviceRequest request, double secondsSaved) {
  constexpr double kOpeningSeconds = 0.5;
  static std::atomic<double> forgone{0};  // two calls at once may lose one's share, which does no harm
  if (request.kind != DeviceRequest::kAuto) return request;
  if (secondsSaved > 0) {
    forgone = forgone + secondsSaved;
    if (gpuWasOpened || forgone > kOpeningSeconds) return request;
  }
  request.kind = DeviceRequest::kCpu;
  request.whyCpu = "this is too little work to repay opening a GPU";
  return request;
}

inline int threadsOf(const DeviceRequest& request) {
  return request.threads > 0 ? request.threads : availableCores();
}

inline DeviceRequest deviceToPredict(const DeviceRequest& request, const Model& model, size_t rows) {
  constexpr double kGpuCallSeconds = 0.003;  // to take its memory, and copy the weights
  if (request.kind != DeviceRequest::kAuto) return request;
  const double onCpu = coreSeconds(double(rows) * double(model.weights.size())) / threadsOf(request);
  return weighed(request, model.recipe.precision == Precision::kF64 ? 0 : onCpu - kGpuCallSeconds);
}

// Whether the CPU would do as well as a GPU, but for its speed.
inline bool eitherDeviceServes(const TrainRequest& request) {
  const auto precision =
      request.resume ? request.resume->file.model.recipe.precision : request.settings.precision;
  return request.alike > 0 && precision != Precision::kF16 &&
         (request.engine == EngineKind::kAuto || request.engine == EngineKind::kSimd);
}

// The plan is not made yet, so this guesses at what the request leaves open.
inline DeviceRequest deviceToTrain(const TrainRequest& request, const TrainingData& data) {
  if (request.device.kind != DeviceRequest::kAuto || !eitherDeviceServes(request)) return request.device;
  const Settings& said = request.settings;
  const SavedModel* saved = request.resume ? request.resume.get() : said.init.get();
  const Network network = saved != nullptr ? saved->file.model.network : planNetwork(data, said, true);
  Recipe recipe = request.resume ? saved->file.model.recipe : DefaultRecipes(data).tuned();
  recipe.epochs = said.epochs.value_or(recipe.epochs);
  recipe.batch = said.batch.value_or(recipe.batch);

  const double steps = double(recipe.totalSteps(data.train.rows)) * (request.folds + 1);
  const double forward = double(network.parameterCount()) * recipe.batchRows(data.train.rows);
  const double models = double(request.alike) * (said.isBest() ? kMembers : recipe.members);
  const double threads = std::min<double>(
      threadsOf(request.device), std::max<double>(models * (request.folds + 1), threadsForStep(forward)));
  const double onCpu = coreSeconds(3 * forward * steps * models) / threads;
  const bool float64 = said.precision.value_or(recipe.precision) == Precision::kF64;
  const double onGpu = 0.01 + steps * (float64 ? 6e-5 * models : 5e-6);  // a small step is all latency
  return weighed(request.device, request.engine == EngineKind::kSimd ? 0 : onCpu - onGpu);
}

}  // namespace mlp
