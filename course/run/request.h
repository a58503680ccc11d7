// What `mlp_train` with no command is asked to do: run the cases, or --profile.
#pragma once

#include <string>
#include <vector>

#include "../capstone.h"
#include "base/outputs.h"
#include "base/device/flags.h"

namespace mlp::course {

struct CapstoneRequest {
  std::string data;  // a folder; empty for the bundled images
  uint64_t seed;
  DeviceRequest device;
  NamedFile json;

  bool profile;
  std::string engine;  // to profile

  std::vector<std::string> cases;  // by number or name; empty for all
  bool keepGoing;
  bool verbose;
  bool tensorCores;
  bool corners;      // of the kernels' contract, which a course may leave out
  bool time;         // print case 7's median step, for the grader
  std::string seal;  // follows the word `passed`, so that the grader knows a verdict for the harness's own
  double timeout;
  NamedFile gradescope;
};

// `engines` names those that this build can profile.
template <size_t kEngines>
CapstoneRequest capstoneRequest(const Flags& flags, const char* const (&engines)[kEngines]) {
  const bool profile = flags.has("--profile");
  if (!profile && flags.has("--engine"))
    throw badUsage("--engine goes with --profile; the cases choose their own engines");
  for (const char* flag : {"--case", "--keep-going", "--timeout", "--gradescope"}) {
    if (profile && flags.has(flag))
      throw badUsage(std::string(flag) + " does not go with --profile, which runs no case");
  }
  return {flags.text("--data"),
          flags.seed(defaultSeed()),
          deviceRequest(flags),
          outputFile("--json", flags.text("--json")),
          profile,
          flags.has("--engine") ? engines[flags.choice("--engine", 0, engines)] : "fused",
          flags.list("--case"),
          flags.has("--keep-going"),
          flags.has("--verbose"),
          flags.has("--tensor-cores"),
          !flags.has("--no-corners"),
          flags.has("--time"),
          flags.text("--seal"),
          flags.number("--timeout", 120, kAboveZero),
          outputFile("--gradescope", flags.text("--gradescope"))};
}

}  // namespace mlp::course
