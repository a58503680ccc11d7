// What --device, --threads and --engine ask for.
#pragma once

#include "base/device/flags.h"
#include "../../engines/engine.h"
#include "options.h"

namespace mlp {

inline EngineKind engineRequest(const Options& options, EngineKind fallback = EngineKind::kAuto) {
  return options.choice("--engine", fallback, kEngineNames);
}

}  // namespace mlp
