// What the libFuzzer targets share. Each defines parse(), which may refuse its input with an Error.
// Any other exception, a sanitizer's report, a hang or a large allocation is a finding.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "base/error.h"

void parse(std::string_view bytes);

inline void require(bool holds) {
  if (!holds) std::abort();
}

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): libFuzzer's entry point
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    parse({reinterpret_cast<const char*>(data), size});
  } catch (const mlp::Error& error) {
    require(error.fault() == mlp::Fault::kBadInput);
  }
  return 0;
}
