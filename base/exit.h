// How the process ends: its exit codes, and Ctrl-C.
#pragma once

#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <exception>
#include <functional>
#include <new>
#include <string>

#include "console.h"
#include "error.h"

namespace mlp {

enum class Exit : uint8_t { kDone = 0, kFailed = 1, kBadInput = 2, kDevice = 3, kInterrupted = 130 };

inline Exit exitFor(Fault fault) {
  constexpr Exit kCodes[] = {Exit::kFailed, Exit::kBadInput, Exit::kDevice, Exit::kInterrupted};
  return kCodes[int(fault)];
}

// The body of main(). This is the one place where an error is printed.
inline int runMain(const std::function<Exit()>& program) {
  std::signal(SIGINT, [](int) { _exit(int(Exit::kInterrupted)); });
  std::signal(SIGXFSZ, SIG_IGN);  // so that passing `ulimit -f` is an error to report, like a full disk
  const auto report = [](Exit code, const std::string& message) {
    printMessage("mlp_train: " + message);
    return int(code);
  };
  try {
    return int(program());
  } catch (const Error& error) {
    return report(exitFor(error.fault()), error.what());
  } catch (const std::bad_alloc&) {
    return report(Exit::kDevice, "out of memory");
  } catch (const std::exception& error) {
    return report(Exit::kDevice, error.what());
  }
}

}  // namespace mlp
