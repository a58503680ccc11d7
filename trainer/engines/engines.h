// How each engine is started. choose.h picks among them.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "engine.h"

namespace mlp {

std::unique_ptr<Engine> makeTextbookEngine(const Job& job, bool fused);
std::unique_ptr<Engine> makeSimdEngine(const Job& job);

// L-BFGS for each of the job's models. `start` makes the engine for a model's gradientJob, an epoch of which
// leaves the gradient over all the rows in the first moment.
using EngineStart = std::function<std::unique_ptr<Engine>(const Job&)>;
std::unique_ptr<Engine> makeLbfgsEngine(const Job& job, const EngineStart& start);
Job gradientJob(const Job& job, int model);

// How many threads can share a step of that many multiply-adds going forward. Each needs some 100
// microseconds of work, or moving the weights and the activations between their caches takes as long as it
// saves.
inline int threadsForStep(double multiplyAdds) {
  return int(std::clamp(multiplyAdds / (1 << 21), 1.0, 1024.0));
}

// The network's outputs for every row, rows x outputs, in float64 or else in float32.
std::vector<double> simdOutputs(ThreadPool& threads, const Dataset& data, const Network& network,
                                const std::vector<double>& weights, bool float64);

// Gives those outputs in float32, when each row takes features first .. end - 1 from the row that is as far
// from the other end. Threads may call it at once. It holds rows x features floats, and `data` must outlast
// it.
using ShuffledOutputs = std::function<std::vector<double>(int first, int end)>;
ShuffledOutputs simdColumnShuffler(const Dataset& data, const Network& network,
                                   const std::vector<double>& weights);

// The tuned engines are sized for `gpu`. The tests compile them for the emulator, which plays that GPU.
std::unique_ptr<Engine> makeGraphEngine(const Job& job, const GpuInfo& gpu);
std::vector<double> graphOutputs(DeviceData& data, const Network& network, const std::vector<double>& weights,
                                 const GpuInfo& gpu);

// What one of the persistent kernels can do for a job.
struct PersistentPlan {
  int modelsAtOnce = 0;     // zero if the job does not fit
  double microseconds = 0;  // an estimate for a step of all the models
  EngineStart start;
};

PersistentPlan planGeneric(const Job& job, const GpuInfo& gpu);
PersistentPlan planSm90F32(const Job& job, const GpuInfo& gpu);
PersistentPlan planSm90F16(const Job& job, const GpuInfo& gpu);
PersistentPlan planSm90Sweep(const Job& job, const GpuInfo& gpu);

}  // namespace mlp
