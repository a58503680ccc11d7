// What --device, --threads and --engine ask for.
#pragma once

#include <string>

#include "../device/device.h"
#include "../engines/engine.h"
#include "options.h"

namespace mlp {

inline DeviceRequest deviceRequest(const Options& options) {
  DeviceRequest request{DeviceRequest::kAuto, 0, options.threads()};
  const std::string word = options.text("--device", "auto");
  if (word == "cpu") {
    request.kind = DeviceRequest::kCpu;
  } else if (word != "auto") {
    request.kind = DeviceRequest::kGpu;
    if (word != "gpu")
      request.ordinal = word.rfind("gpu:", 0) == 0 ? wholeNumber<int>(word.substr(4)).value_or(-1) : -1;
    if (request.ordinal < 0) throw options.badValue("--device", "auto, cpu, gpu or gpu:N");
  }
  return request;
}

inline EngineKind engineRequest(const Options& options, EngineKind fallback = EngineKind::kAuto) {
  return options.choice("--engine", fallback, kEngineNames);
}

}  // namespace mlp
