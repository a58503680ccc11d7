// What --device and --threads ask for.
#pragma once

#include <string>

#include "../flags.h"
#include "device.h"

namespace mlp {

inline DeviceRequest deviceNamed(const SettingValue& value) {
  const std::string& word = value.text;
  if (word == "auto") return {DeviceRequest::kAuto};
  if (word == "cpu") return {DeviceRequest::kCpu};
  if (word == "gpu") return {DeviceRequest::kGpu};
  const int ordinal = word.rfind("gpu:", 0) == 0 ? wholeNumber<int>(word.substr(4)).value_or(-1) : -1;
  if (ordinal < 0) throw value.refusal("auto, cpu, gpu or gpu:N");
  return {DeviceRequest::kGpu, ordinal};
}

inline DeviceRequest deviceRequest(const Flags& flags) {
  DeviceRequest request = flags.has("--device") ? deviceNamed(flags.value("--device")) : DeviceRequest();
  request.threads = flags.threads();
  return request;
}

}  // namespace mlp
