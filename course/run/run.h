// `mlp_train` with no command: the capstone's cases under audit, or --profile.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/exit.h"
#include "request.h"
#include "verdict.h"

namespace mlp::course {

// What the full program adds. Without them the verdicts are the same.
struct Extras {
  // Finds and reads the four files, however they were unpacked.
  std::function<std::vector<IdxBytes>(const std::string& folder)> readFiles;

  // Times the fastest engine beside the capstone's kernels, at the end of case 8.
  std::function<void(Capstone&, Device&, const std::string& folder, uint64_t seed, const Verdict&)>
      timeTunedEngine;

  // --profile on the engine of that name. Returns `engine`, `variant` and `epoch_ms`.
  std::function<Json(const std::string& name, Capstone&, Device&, const std::string& folder, uint64_t seed)>
      profileEngine;
};

Exit runCapstone(const CapstoneRequest& request, const Extras& extras = {});

}  // namespace mlp::course
