// The state and the loop of device_engine.h.

#include "device_engine.h"

#include <algorithm>
#include <numeric>

namespace mlp {

// The steps in a schedule, which is at least one.
inline int scheduleCapacity(const Job& job, int mostSteps, int windowRows) {
  constexpr int kMostRows = 1 << 23;  // over all its steps and models
  const int rows = windowRows > 0 ? std::min(windowRows, kMostRows) : kMostRows;
  return std::clamp(rows / job.batch() / job.models(), 1, std::max(mostSteps, 1));
}

template <class T>
DeviceEngine<T>::DeviceEngine(const Job& job, int mostSteps)
    : windowRows_(job.data.windowRows(sizeof(T))),
      capacity_(scheduleCapacity(job, mostSteps, windowRows_)),
      window_(windowRows_ > 0 ? job.data.window(job.models() * capacity_ * job.batch()) : nullptr),
      job_{window_ ? *window_ : job.data, job.network, job.recipes},
      stride_(int(roundUp(job.network.parameterCount(), 64))),
      weights_(device(), size_t(job.models()) * stride_),
      first_(device(), weights_.size()),
      second_(device(), job.common().optimizer == Optimizer::kAdamW ? weights_.size() : 0),
      recipes_(device(), job.recipes),
      steps_(device(), size_t(job.models()) * capacity_),
      order_(device(), steps_.size() * job.batch()),
      windowOrder_(device(), window_ ? order_.size() : 0),
      losses_(device(), order_.size()),
      means_(device(), 1 << 16, Memory::kPinnedHost) {
  if (window_) {
    std::vector<int> inTurn(order_.size());
    std::iota(inTurn.begin(), inTurn.end(), 0);
    order_.write(inTurn);
  }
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
    StepSchedule<T> planned = schedule();
    if (window_) planned.order = windowOrder_.data();
    StepOps<T>::fillSchedule(device(), table, first + done, steps, planned);
    if (window_) window_->show(planned.order, int(planned.slot(job_.models() - 1, steps)) * job_.batch());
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
