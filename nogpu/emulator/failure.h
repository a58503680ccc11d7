// The exception for whatever goes wrong in an emulated program.
#pragma once

#include <string>

#include "../runtime/error_codes.h"
#include "base/error.h"

namespace mlp::emulator {

class Failure : public Error {
 public:
  // A program may provoke a failure on purpose, and handle it: an assert, or asking for too much memory.
  // A mistake is wrong whatever the program does next.
  enum Kind : uint8_t { kMistake, kMayBeHandled };

  explicit Failure(const std::string& message, emulated::cudaError_t error = emulated::cudaErrorLaunchFailure,
                   Kind what = kMistake)
      : Error(Fault::kFailed, message), code(error), kind(what) {}

  emulated::cudaError_t code;  // what a GPU returns
  Kind kind;
};

}  // namespace mlp::emulator
