// What --device and --threads ask for.
#pragma once

#include <string>

#include "../flags.h"
#include "device.h"

namespace mlp {

inline DeviceRequest deviceRequest(const Flags& flags) {
  DeviceRequest request{DeviceRequest::kAuto, 0, flags.threads()};
  const std::string word = flags.text("--device", "auto");
  if (word == "cpu") {
    request.kind = DeviceRequest::kCpu;
  } else if (word != "auto") {
    request.kind = DeviceRequest::kGpu;
    if (word != "gpu")
      request.ordinal = word.rfind("gpu:", 0) == 0 ? wholeNumber<int>(word.substr(4)).value_or(-1) : -1;
    if (request.ordinal < 0) throw flags.badValue("--device", "auto, cpu, gpu or gpu:N");
  }
  return request;
}

}  // namespace mlp
