// What becomes of a mistake or a warning, which depends on how the program was built.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <algorithm>
#include <set>
#include <string>

#include "../emulator/events.h"
#include "../emulator/failure.h"
#include "../emulator/symbols.h"

namespace mlp::emulator {

enum class Mode : uint8_t {
  kRun,    // as on a GPU: a failure is an error code, and nothing is checked
  kCheck,  // the first mistake is reported, and ends the program
  kThrow,  // inside a larger program, which catches each failure as an exception
};

inline Mode mode() {
  if (mistakesAreThrown) return Mode::kThrow;
  return accessesAreReported && !onlyVolatilesMatter && profiler == nullptr ? Mode::kCheck : Mode::kRun;
}

// A call or a launch, and where the program makes it.
struct Caller {
  std::string name;
  const void* code = nullptr;
  const char* file = nullptr;
  int line = 0;
  bool isLaunch = false;

  // As a default argument, this is the function that is given it, and that function's caller.
  static Caller here(const char* name = __builtin_FUNCTION(),
                     const void* code = __builtin_return_address(0)) {
    return {name, code};
  }

  std::string place() const {
    if (file == nullptr) return sourceLine(code);
    const char* slash = std::strrchr(file, '/');
    return format(" at %s:%d", slash != nullptr ? slash + 1 : file, line);
  }
  std::string text() const { return name + place(); }
};

// Such as "the memory from cudaMalloc at sum.cu:12".
inline std::string describeMade(const Region& region) {
  return region.name + (region.madeBy != nullptr ? sourceLine(region.madeBy) : "");
}

inline void printNote(const std::string& text) {
  std::fflush(stdout);
  std::fprintf(stderr, "nogpu: %s\n", text.c_str());
}

// The first failure that the program has not looked at. It is often the cause of a later mistake.
inline std::string& unseenFailure() {
  static auto* text = new std::string;
  return *text;
}

[[noreturn]] inline void exitWithMistake(const std::string& text) {
  if (!unseenFailure().empty() && unseenFailure() != text) printNote("error: " + unseenFailure());
  printNote("error: " + text);
  std::fflush(nullptr);
  std::_Exit(1);
}

// Whether a race that cannot change the result is a mistake too.
inline bool isStrict() {
  static const char* const setting = std::getenv("NOGPU_STRICT");
  return setting != nullptr && std::strcmp(setting, "1") == 0;
}

// Whether this is the first time that these two places in the code are warned of together.
inline bool isNewWarning(const void* one, const void* other = nullptr) {
  static auto* given = new std::set<std::pair<const void*, const void*>>;
  return given->insert(std::minmax(one, other)).second;
}

}  // namespace mlp::emulator
