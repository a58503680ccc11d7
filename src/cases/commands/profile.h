// `mlp_train --profile`: one epoch of the capstone inside an NVTX range, for a profiler to capture.
//
// It runs in this process, not in a worker, so the profiler has no fork to follow.
#pragma once

#include <string>

#include "base/exit.h"
#include "../../nvtx.h"
#include "../timed_run.h"
#include "request.h"

namespace mlp {

inline Exit runProfile(const CapstoneRequest& request, const Extras& extras) {
  claimOutputs({request.json});
  const CapstoneData data = loadCapstoneData(request.data, extras.readSplit);
  Device device(request.device);
  printMessage(device.description());
  if (!hasNvtx()) printMessage("this build has no NVTX, so a profiler will see no ranges");

  Fixture fixture(device, data, request.seed, extras);
  Json results = Json::object({{"device", device.name()}});
  std::string engine;
  {
    TimedRun run(fixture, request.engine);
    engine = run.run().engine();
    run.nextEpoch();
    const RangeName name("profile-epoch");
    const ScopedRange range(name);
    run.nextEpoch();
    const bool emulated = !device.isGpu() && engine != "simd";
    results.set("engine", engine)
        .set("variant", run.run().variant())
        .set("epoch_ms", emulated ? Json() : Json(run.times().mean()));
  }
  writeJson(request.json, results);
  printResult("profile-only: captured one " + engine + " epoch after warm-up");
  return Exit::kDone;
}

}  // namespace mlp
