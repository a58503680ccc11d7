// The choices of choose.h.

#include "choose.h"

#include <algorithm>
#include <cstdlib>

#include "../training/kernel_table.h"
#include "engines.h"

namespace mlp {
namespace {

// In float32, many models that need the chip in turns are served better by wide tiles across them all.
constexpr int kMostPersistentTurns = 3;

// Picks among the three persistent kernels. If `optional`, it also declines where `graph` is faster.
EnginePlan planPersistent(const Job& job, GpuInfo gpu, bool optional) {
  const auto refusal = [](std::string why) { return EnginePlan{EngineKind::kResident, std::move(why), {}}; };
  if (job.network.layerCount() != 2 || job.network.activation != Activation::kRelu)
    return refusal("it serves networks with one hidden layer of ReLU");
  if (job.common().clipNorm > 0) return refusal("it cannot clip gradients");
  if (!gpu.cooperative) return refusal("this GPU does not offer cooperative launches");

  // MLP_TRAIN_SMS holds the engine to fewer multiprocessors.
  const char* limit = std::getenv("MLP_TRAIN_SMS");
  const long wanted = limit != nullptr ? std::strtol(limit, nullptr, 10) : 0;
  if (wanted > 0 && wanted < gpu.multiprocessors) gpu.multiprocessors = int(wanted);

  PersistentPlan plan = planSm90F16(job, gpu);
  if (plan.modelsAtOnce == 0) plan = planGeneric(job, gpu);
  if (plan.modelsAtOnce <= 1) {  // several models side by side use the chip better than one after another
    if (const PersistentPlan alone = planSm90F32(job, gpu); alone.modelsAtOnce > 0) plan = alone;
  }
  if (plan.modelsAtOnce == 0) {
    return refusal(format("%s at batch %d does not fit on %d SMs with %zu KB of shared memory each",
                          job.network.shape().c_str(), job.batch(), gpu.multiprocessors,
                          gpu.sharedBytesPerBlock / 1024));
  }
  if (optional && job.common().precision == Precision::kF32 &&
      job.models() > kMostPersistentTurns * plan.modelsAtOnce)
    return refusal("`graph` is faster");
  return {EngineKind::kResident, "", plan.start};
}

EnginePlan planTuned(EngineKind kind, const Job& job, const GpuInfo& gpu, bool optional) {
  if (gpu.multiprocessors == 0) return {kind, "it needs a GPU", {}};
  if (job.common().precision == Precision::kF64)
    return {kind, "it has no float64 mode; `fused`, `unfused` and `simd` have", {}};
  if (kind == EngineKind::kResident) return planPersistent(job, gpu, optional);
  return {kind, "", [gpu](const Job& given) { return makeGraphEngine(given, gpu); }};
}

EnginePlan planPlain(EngineKind kind, const Job& job) {
  const Precision precision = job.common().precision;
  if (precision == Precision::kF16) return {kind, "it has no float16 mode; `graph` and `resident` have", {}};
  if (kind == EngineKind::kSimd) return {kind, "", makeSimdEngine};
  if (precision == Precision::kF64 && !textbookKernels<double>(job.data.device().select()).complete())
    return {kind, "the kernels in src/kernels serve float32 only", {}};
  return {kind, "",
          [kind](const Job& given) { return makeTextbookEngine(given, kind == EngineKind::kFused); }};
}

}  // namespace

EnginePlan planEngine(EngineKind kind, const Job& job, const GpuInfo& gpu) {
  const bool hasGpu = gpu.multiprocessors > 0;
  if (job.common().precision == Precision::kF16 && !hasGpu)
    return {
        EngineKind::kAuto, "--precision f16 needs a GPU's tensor cores; use --precision f32 on the CPU", {}};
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
    if (kind != EngineKind::kAuto || plan.kind != EngineKind::kResident) throw;
    if (note) note(format("the resident engine did not start, so graph takes over: %s", error.what()));
    return makeGraphEngine(job, gpu);
  }
}

int modelsPerWave(const Job& job) {
  Device& device = job.data.device();
  size_t units = 0;
  for (const int width : job.network.widths) units += width;
  // Parameters, two moments and a gradient, and three values for each unit and row; doubles at the most.
  const size_t bytes =
      sizeof(double) * (4 * job.network.parameterCount() + 3 * units * job.batch() + job.rows());
  const size_t fitting = std::min<size_t>(device.freeBytes() / 2, size_t(2) << 30) / bytes;
  const size_t filling = device.isGpu() ? 128 : device.threads().size();
  return int(std::clamp<size_t>(std::min(fitting, filling), 1, job.models()));
}

}  // namespace mlp
