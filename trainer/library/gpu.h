// What the library's calls share: their turns at the GPU, and what the last prediction left ready on it.
#pragma once

#include <unistd.h>

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <tuple>

#include "../api/device_choice.h"
#include "../api/matrix_predictor.h"

namespace mlp {

// One call at a time uses a GPU: a persistent kernel needs all of it, and a graph's capture must not be
// disturbed. While it waits, `waiting` is called, and may throw.
inline std::unique_lock<std::timed_mutex> takeTurn(const DeviceRequest& device,
                                                   const std::function<void()>& waiting) {
  static std::timed_mutex gpu;
  std::unique_lock<std::timed_mutex> turn(gpu, std::defer_lock);
  if (device.kind == DeviceRequest::kCpu || gpuCount() == 0) return turn;
  while (!turn.try_lock_for(std::chrono::milliseconds(50))) waiting();
  return turn;
}

// Taking a GPU's memory and pinning the host's cost as much as predicting a million rows. So the last model's
// predictor is kept, with its device and its threads. The caller has its turn. `serial` tells the models
// apart.
inline MatrixPredictor& keptPredictor(const DeviceRequest& wanted, const Model& model, uint64_t serial,
                                      bool float64) {
  struct Kept {
    pid_t process = getpid();
    std::tuple<DeviceRequest::Kind, int, int> request;
    std::pair<uint64_t, bool> use;
    std::unique_ptr<Device> device;
    std::unique_ptr<MatrixPredictor> predictor;
  };
  // It is never freed: at exit CUDA may have gone first, and a forked child has neither its GPU nor its
  // threads.
  static Kept* kept = nullptr;
  if (kept == nullptr || kept->process != getpid()) kept = new Kept;

  const std::tuple request(wanted.kind, wanted.ordinal, threadsOf(wanted));
  const std::pair use(serial, float64);
  if (kept->request != request || kept->use != use) kept->predictor.reset();
  if (!kept->device || kept->request != request) kept->device = std::make_unique<Device>(wanted);
  kept->request = request;
  kept->use = use;
  if (!kept->predictor)
    kept->predictor = std::make_unique<MatrixPredictor>(*kept->device, model, float64, limits::kRows);
  return *kept->predictor;
}

}  // namespace mlp
