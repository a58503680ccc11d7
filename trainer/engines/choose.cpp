// The choices of choose.h.

#include "choose.h"

#include <algorithm>
#include <cstdlib>

#include "base/console.h"
#include "capabilities.h"
#include "engines.h"
#include "graph/estimate.h"

namespace mlp {
namespace {

// Names what the engine lacks, and the engines that have it.
EnginePlan decline(EngineKind kind, const Capability& lacked) {
  constexpr std::pair<Variant, const char*> kEngines[] = {{Variant::kGraph, "`graph`"},
                                                          {Variant::kGeneric, "`resident`"},
                                                          {Variant::kTextbook, "`fused`, `unfused`"},
                                                          {Variant::kSimd, "`simd`"}};
  std::string others;
  for (const auto& [variant, name] : kEngines) {
    if (lacked.servedBy(variant))
      others += (others.empty() ? "; engines that have: " : ", ") + std::string(name);
  }
  return {kind, format("it has no %s%s", lacked.name, others.c_str()), {}};
}

// A kernel for sm_90 is the quickest for one model. In float16 it takes a sweep too, so that each model has
// the bits that it has alone.
PersistentPlan quickestPersistent(const Job& job, const GpuInfo& gpu) {
  const bool half = job.common().precision == Precision::kF16;
  PersistentPlan best = half ? planSm90F16(job, gpu) : planSm90F32(job, gpu);
  if (best.modelsAtOnce > 0 && (job.models() == 1 || half)) return best;
  for (const PersistentPlan& other :
       {planSm90Sweep(job, gpu), serves(Variant::kGeneric, job) ? planGeneric(job, gpu) : PersistentPlan()}) {
    if (other.modelsAtOnce > 0 && (best.modelsAtOnce == 0 || other.microseconds < best.microseconds))
      best = other;
  }
  return best;
}

// The estimates are often off by a tenth, and by more on a card that they were not fitted to. In float32 both
// engines give the same bytes, so where they are close, a long run can afford to time a few steps of each.
constexpr int kWarmingSteps = 64, kTimedSteps = 256;

bool isWorthTiming(const Job& job, const GpuInfo& gpu, double oneEstimate, double otherEstimate) {
  constexpr double kClose = 1.4, kLeastMicroseconds = 1e6, kLeastSteps = 100 * (kWarmingSteps + kTimedSteps);
  const Recipe& recipe = job.common();
  const bool mayEndEarly = recipe.optimizer == Optimizer::kLbfgs || recipe.tolerance >= 0 ||
                           (recipe.patience > 0 && recipe.patience < recipe.epochs);
  const bool hasWholeGpu = gpu.multiprocessors == job.data.device().gpu().multiprocessors;
  const auto steps = double(recipe.totalSteps(job.rows()));
  if (recipe.precision != Precision::kF32 || mayEndEarly || !hasWholeGpu || steps < kLeastSteps) return false;
  const auto [least, most] = std::minmax(oneEstimate, otherEstimate);
  return most < kClose * least && steps * least >= kLeastMicroseconds;
}

// Its caller loads the weights, as for any new engine.
std::unique_ptr<Engine> fasterOf(std::unique_ptr<Engine> one, std::unique_ptr<Engine> other) {
  const auto seconds = [](Engine& engine) {
    engine.run(0, kWarmingSteps);
    const Stopwatch clock;
    engine.run(0, kTimedSteps);
    return clock.seconds();
  };
  return std::move(seconds(*one) <= seconds(*other) ? one : other);
}

// If `optional`, it also declines where `graph` is faster.
EnginePlan planPersistent(const Job& job, GpuInfo gpu, bool optional) {
  const auto refusal = [](std::string why) { return EnginePlan{EngineKind::kResident, std::move(why), {}}; };
  if (!gpu.cooperative) return refusal("this GPU does not offer cooperative launches");

  // MLP_TRAIN_SMS holds the engine to fewer multiprocessors, and `auto` chooses as it would on such a card.
  const char* limit = std::getenv("MLP_TRAIN_SMS");
  const long wanted = limit != nullptr ? std::strtol(limit, nullptr, 10) : 0;
  if (wanted > 0 && wanted < gpu.multiprocessors) gpu.multiprocessors = int(wanted);

  const PersistentPlan plan = quickestPersistent(job, gpu);
  if (plan.modelsAtOnce == 0) {
    if (const auto lacked = lackedBy(Variant::kGeneric, job)) return decline(EngineKind::kResident, *lacked);
    return refusal(format("%s at batch %d does not fit on %d SMs with %zu KB of shared memory each",
                          job.network.shape().c_str(), job.batch(), gpu.multiprocessors,
                          gpu.sharedBytesPerBlock / 1024));
  }
  if (optional && serves(Variant::kGraph, job)) {
    const double ofGraph = graph::stepMicroseconds(job, gpu);
    if (isWorthTiming(job, gpu, plan.microseconds, ofGraph)) {
      return {EngineKind::kResident, "", [gpu, start = plan.start](const Job& given) {
                return fasterOf(start(given), makeGraphEngine(given, gpu));
              }};
    }
    if (ofGraph < plan.microseconds) return refusal("`graph` is faster");
  }
  return {EngineKind::kResident, "", plan.start};
}

EnginePlan planTuned(EngineKind kind, const Job& job, const GpuInfo& gpu, bool optional) {
  if (gpu.multiprocessors == 0) return {kind, "it needs a GPU", {}};
  if (kind == EngineKind::kResident) return planPersistent(job, gpu, optional);
  if (const auto lacked = lackedBy(Variant::kGraph, job)) return decline(kind, *lacked);
  return {kind, "", [gpu](const Job& given) { return makeGraphEngine(given, gpu); }};
}

EnginePlan planPlain(EngineKind kind, const Job& job) {
  if (const auto lacked = lackedBy(kind == EngineKind::kSimd ? Variant::kSimd : Variant::kTextbook, job))
    return decline(kind, *lacked);
  if (kind == EngineKind::kSimd) return {kind, "", makeSimdEngine};
  return {kind, "",
          [kind](const Job& given) { return makeTextbookEngine(given, kind == EngineKind::kFused); }};
}

EnginePlan planSteps(EngineKind kind, const Job& job, const GpuInfo& gpu) {
  const bool hasGpu = gpu.multiprocessors > 0;
  if (job.common().precision == Precision::kF16 && !hasGpu)
    return {EngineKind::kAuto,
            setting("precision", "f16") + " needs a GPU's tensor cores; use " + setting("precision", "f32") +
                " on the CPU",
            {}};
  if (kind == EngineKind::kGraph || kind == EngineKind::kResident) return planTuned(kind, job, gpu, false);
  if (kind != EngineKind::kAuto) return planPlain(kind, job);
  if (hasGpu) {
    for (const EngineKind tuned : {EngineKind::kResident, EngineKind::kGraph}) {
      if (EnginePlan plan = planTuned(tuned, job, gpu, true); plan.start) return plan;
    }
    if (EnginePlan plan = planPlain(EngineKind::kFused, job); plan.start) return plan;
  }
  return planPlain(EngineKind::kSimd, job);
}

}  // namespace

EnginePlan planEngine(EngineKind kind, const Job& job, const GpuInfo& gpu) {
  if (job.common().optimizer != Optimizer::kLbfgs) return planSteps(kind, job, gpu);
  // A GPU has only the textbook kernels for float64, and on L-BFGS's small pieces the CPU is quicker.
  if (kind == EngineKind::kAuto && job.common().precision == Precision::kF64) kind = EngineKind::kSimd;
  EnginePlan plan = planSteps(kind, gradientJob(job, 0), gpu);
  if (plan.start)
    plan.start = [start = plan.start](const Job& given) { return makeLbfgsEngine(given, start); };
  return plan;
}

std::unique_ptr<Engine> makeEngine(EngineKind kind, const Job& job, const GpuInfo& gpu, const Note& note) {
  const EnginePlan plan = planEngine(kind, job, gpu);
  if (plan.kind == EngineKind::kAuto) throw deviceError(plan.whyNot);
  if (!plan.start)
    throw deviceError(
        format("the %s engine cannot run this: %s", engineName(plan.kind), plan.whyNot.c_str()));
  try {
    return plan.start(job);
  } catch (const Error& error) {
    // Only a launch shows whether this process may have all the SMs at once. Under MPS it may not.
    if (kind != EngineKind::kAuto || plan.kind != EngineKind::kResident || !serves(Variant::kGraph, job))
      throw;
    if (note) note(format("the resident engine did not start, so graph takes over: %s", error.what()));
    return makeGraphEngine(job, gpu);
  }
}

int modelsPerWave(const Job& job) {
  Device& device = job.data.device();
  const auto units = size_t(job.network.unitCount());
  // Parameters, two moments and a gradient, and three values for each unit and row; doubles at the most.
  const size_t bytes =
      sizeof(double) * (4 * job.network.parameterCount() + 3 * units * job.batch() + job.rows());
  const size_t fitting = std::min<size_t>(device.freeBytes() / 2, size_t(2) << 30) / bytes;
  const size_t filling = device.isGpu() ? 128 : device.threads().size();
  return int(std::clamp<size_t>(std::min(fitting, filling), 1, job.models()));
}

}  // namespace mlp
