// What becomes of a mistake or a warning, which depends on how the program was built.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "../emulator/events.h"
#include "../emulator/failure.h"
#include "../emulator/symbols.h"

namespace mlp::emulator {

enum class Mode : uint8_t {
  kRun,    // as on a GPU: a failure is an error code, and nothing is checked
  kCheck,  // the first mistake is reported, and ends the program
  kThrow,  // inside a larger program, which catches each failure as an exception
};

inline bool accessesAreWatched() { return accessesAreReported && !onlyVolatilesMatter; }

inline Mode mode() {
  if (mistakesAreThrown) return Mode::kThrow;
  return accessesAreWatched() && profiler == nullptr ? Mode::kCheck : Mode::kRun;
}

// A call or a launch, and where the program makes it.
struct Caller {
  std::string name;
  const void* code = nullptr;
  const char* file = nullptr;
  int line = 0;
  const char* kernel = nullptr;  // of a launch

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

// `bytes` is the size of the access, which is likely that of an element.
inline std::string describeElement(Region region, const void* address, size_t bytes) {
  region.name = describeMade(region);
  return region.describe(address, bytes == 1 || bytes == 2 || bytes == 8 ? bytes : 4);
}

inline std::string describeFreed(const Region& region, const void* address) {
  return describeElement(region, address, 4) + ", which was freed" + sourceLine(region.freedBy);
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

// The pairs of instructions whose race cannot change the result.
inline std::set<std::pair<const void*, const void*>>& harmlessRaces() {
  static auto* all = new std::set<std::pair<const void*, const void*>>;
  return *all;
}

inline bool wasWarnedOf(const void* one, const void* other) {
  return harmlessRaces().count(std::minmax(one, other)) > 0;
}

// Once for each two lines. Under --strict it throws.
template <class Describe>
void warnOfRace(const void* one, const void* other, Describe describe) {
  if (isStrict()) throw Failure(describe() + ", but --strict allows no race");
  if (!harmlessRaces().insert(std::minmax(one, other)).second) return;
  static auto* warned = new std::set<std::vector<std::string>>;
  std::vector<std::string> lines = sourceLines({one, other});
  std::sort(lines.begin(), lines.end());
  if (warned->insert(lines).second)
    printNote("warning: " + describe() + ", so this race cannot change the result");
}

}  // namespace mlp::emulator
