// The tensor operation's bandwidth, as a share of a copy within the same device: `make bench-bandwidth`.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "trainer/ops/tensor_op.h"

namespace {

using namespace mlp;

// The median of several rounds, after one to warm up. A round is long enough to hide its one wait.
double secondsPerCall(Device& device, const std::function<void()>& call) {
  const int calls = device.isGpu() ? 10 : 1;
  std::vector<double> rounds;
  for (int round = 0; round < 8; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    device.synchronize();
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (round > 0) rounds.push_back(taken.count() / calls);
  }
  std::sort(rounds.begin(), rounds.end());
  return rounds[rounds.size() / 2];
}

template <class T, class Ops>
void measure(Device& device, Ops& ops, const char* type) {
  const size_t bytes = size_t(1) << (device.isGpu() ? 30 : 27);  // far beyond any cache
  const size_t count = bytes / sizeof(T);
  std::vector<T> noise(1 << 20);
  for (size_t i = 0; i < noise.size(); ++i) noise[i] = uniform(1, i);
  const Buffer<T> seed(device, noise);
  const Buffer<T> from(device, count);
  const Buffer<T> to(device, count);
  const Tensor x(from.data(), {count});
  const Tensor y(to.data(), {count});
  ops.map(Tensor(from.data(), {count / noise.size(), noise.size()}), op::Copy(),
          Tensor(seed.data(), {noise.size()}));

  double copyRate = 0;
  const auto report = [&](const char* name, int passes, const std::function<void()>& call) {
    const double rate = passes * double(bytes) / secondsPerCall(device, call);
    if (copyRate == 0) copyRate = rate;
    std::printf("%-8s %-22s %8.1f GB/s %5.0f%%\n", type, name, rate / 1e9, 100 * rate / copyRate);
  };
  report("copy", 2, [&] { device.backend().startCopy(to.data(), from.data(), bytes); });
  report("flat: y = x^2", 2, [&] { ops.map(y, op::Square(), x); });
  report("flat: y = y/2 + 3x", 3, [&] { ops.map(blended(y, 3, 0.5), op::Copy(), x); });
  report("full sum", 1, [&] { ops.sum(Tensor(to.data(), {}), op::Copy(), x); });
}

template <class Ops>
void measureBothTypes(Device& device, Ops ops) {
  measure<float>(device, ops, "float32");
  measure<double>(device, ops, "float64");
}

}  // namespace

int main() try {
  Device device;
  std::printf("%s; bytes read plus bytes written\n", device.description().c_str());
  if (device.isGpu()) {
    measureBothTypes(device, TensorOps(device));
  } else {
    measureBothTypes(device, HostTensorOps(device.threads()));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
