// Which engines can run a job, and which of them `auto` takes.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "engine.h"

namespace mlp {

using Note = std::function<void(const std::string&)>;

// The engine and the kernel for a job, chosen once.
struct EnginePlan {
  EngineKind kind;     // never kAuto, if there is a `start`. For `auto`, that may give `graph` for `resident`
  std::string whyNot;  // empty if it can run the job
  std::function<std::unique_ptr<Engine>(const Job&)> start;
};

// With kAuto, the fastest engine that fits. `gpu` is the device's own, except in the emulator's tests.
EnginePlan planEngine(EngineKind kind, const Job& job, const GpuInfo& gpu);

inline EnginePlan planEngine(EngineKind kind, const Job& job) {
  return planEngine(kind, job, job.data.device().gpu());
}

// Plans and starts an engine, or throws the reason why not. `note` is told if `auto` has to take its second
// choice.
std::unique_ptr<Engine> makeEngine(EngineKind kind, const Job& job, const GpuInfo& gpu,
                                   const Note& note = {});

inline std::unique_ptr<Engine> makeEngine(EngineKind kind, const Job& job, const Note& note = {}) {
  return makeEngine(kind, job, job.data.device().gpu(), note);
}

// How many of the job's models to give one engine: enough to fill the device, and few enough to fit.
int modelsPerWave(const Job& job);

}  // namespace mlp
