// What the engines that launch kernels share: the models' state on the device, and the loop over step
// schedules.
#pragma once

#include <vector>

#include "../engine.h"
#include "step_ops.h"

namespace mlp {

template <class T>
class DeviceEngine : public Engine {
 public:
  void load(int model, const TrainingState& state) override;
  TrainingState save(int model) override;
  std::vector<double> run(int64_t first, int count) override;

 protected:
  // `mostSteps` bounds the length of a schedule.
  DeviceEngine(const Job& job, int mostSteps);

  // Launches the steps that schedule() holds, the first of which is step `first` of the run.
  virtual void runSchedule(int64_t first, int count) = 0;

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

  Job job_;
  int capacity_;
  int stride_;
  Buffer<T> weights_, first_, second_;
  Buffer<Recipe> recipes_;
  Buffer<Step<T>> steps_;
  Buffer<int> order_;
  Buffer<T> losses_;
  Buffer<int> fixedOrders_;
  Buffer<double> means_;
};

}  // namespace mlp
