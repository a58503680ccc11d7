// What the engines that launch kernels share: the models' state on the device, and the loop over step
// schedules.
#pragma once

#include <memory>
#include <vector>

#include "../engine.h"
#include "step_ops.h"

namespace mlp {

template <class T>
class DeviceEngine : public Engine {
 public:
  void load(int model, const TrainingState& state) override;
  TrainingState save(int model) override;
  void setRate(int model, double rate) override {
    job_.recipes[model].learningRate = rate;
    recipes_.write(job_.recipes);
  }
  std::vector<double> run(int64_t first, int count) override;

 protected:
  // `mostSteps` bounds the length of a schedule.
  DeviceEngine(const Job& job, int mostSteps);

  // Launches the steps that schedule() holds, the first of which is step `first` of the run.
  virtual void runSchedule(int64_t first, int count) = 0;

  // Its `data` may be a window (device_data.h), so an engine takes its features and targets from here.
  const Job& job() const { return job_; }
  Device& device() const { return job_.data.device(); }
  StepSchedule<T> schedule() const {
    return {steps_.data(), order_.data(), losses_.data(), capacity_, job_.batch()};
  }

  DeviceState<T> state() const {
    const int models = job_.models();
    return {weights_.matrix(models, stride_), first_.matrix(models, stride_),
            second_.matrix(models, stride_)};
  }

 private:
  void write(Buffer<T>& buffer, int model, const std::vector<double>& values);
  std::vector<double> read(const Buffer<T>& buffer, int model) const;

  int windowRows_;  // 0 if the engine reads the whole dataset
  int capacity_;
  std::unique_ptr<DeviceData> window_;
  Job job_;
  int stride_;
  Buffer<T> weights_, first_, second_;
  Buffer<Recipe> recipes_;
  Buffer<Step<T>> steps_;
  Buffer<int> order_;        // with a window, its rows in turn
  Buffer<int> windowOrder_;  // the dataset's row for each of those
  Buffer<T> losses_;
  Buffer<int> fixedOrders_;
  Buffer<double> means_;
};

}  // namespace mlp
