// The state and the loop of device_engine.h.

#include "device_engine.h"

#include <algorithm>

namespace mlp {

constexpr int64_t kScheduleRows = 1 << 23;  // over all the steps and models of a schedule

template <class T>
DeviceEngine<T>::DeviceEngine(const Job& job, int mostSteps)
    : job_(job),
      capacity_(
          int(std::clamp<int64_t>(kScheduleRows / job.batch() / job.models(), 1, std::max(mostSteps, 1)))),
      stride_(int(roundUp(job.network.parameterCount(), 64))),
      weights_(device(), size_t(job.models()) * stride_),
      first_(device(), weights_.size()),
      second_(device(), job.common().optimizer == Optimizer::kAdamW ? weights_.size() : 0),
      recipes_(device(), job.recipes),
      steps_(device(), size_t(job.models()) * capacity_),
      order_(device(), steps_.size() * job.batch()),
      losses_(device(), order_.size()),
      means_(device(), 1 << 16, Memory::kPinnedHost) {
  for (int model = 0; model < job.models(); ++model) {
    if (job.recipes[model].shuffle != Shuffle::kOnce) continue;
    if (fixedOrders_.size() == 0) fixedOrders_ = Buffer<int>(device(), size_t(job.models()) * job.rows());
    fixedOrders_.write(fixedShuffle(job.rows(), job.recipes[model].seed), size_t(model) * job.rows());
  }
}

template <class T>
void DeviceEngine<T>::load(int model, const TrainingState& state) {
  write(weights_, model, state.weights);
  write(first_, model, state.firstMoment);
  write(second_, model, state.secondMoment);
}

template <class T>
TrainingState DeviceEngine<T>::save(int model) {
  return {read(weights_, model), read(first_, model), read(second_, model)};
}

template <class T>
std::vector<double> DeviceEngine<T>::run(int64_t first, int count) {
  const size_t results = size_t(job_.models()) * count;
  if (means_.size() < results) means_ = Buffer<double>(device(), 2 * results, Memory::kPinnedHost);
  const RecipeTable table{recipes_.data(), fixedOrders_.data(), job_.models(), job_.rows()};
  for (int done = 0; done < count; done += capacity_) {
    const int steps = std::min(capacity_, count - done);
    StepOps<T>::fillSchedule(device(), table, first + done, steps, schedule());
    runSchedule(first + done, steps);
    StepOps<T>::meanLosses(device(), schedule(), steps, means_.matrix(job_.models(), count), done);
  }
  return means_.read(0, results);
}

template <class T>
void DeviceEngine<T>::write(Buffer<T>& buffer, int model, const std::vector<double>& values) {
  if (buffer.size() == 0) return;
  std::vector<T> narrowed = converted<T>(values);
  narrowed.resize(job_.network.parameterCount());
  buffer.write(narrowed, size_t(model) * stride_);
}

template <class T>
std::vector<double> DeviceEngine<T>::read(const Buffer<T>& buffer, int model) const {
  if (buffer.size() == 0) return {};
  return converted<double>(buffer.read(size_t(model) * stride_, job_.network.parameterCount()));
}

template class DeviceEngine<float>;
template class DeviceEngine<double>;

}  // namespace mlp
