// Each command's flags as typed values: all that the commands see of the command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../../api/requests.h"
#include "../../api/scoring.h"
#include "base/outputs.h"
#include "grid.h"

namespace mlp::cli {

// The outputs that any command may have.
struct CommandFiles {
  NamedFile json;
  NamedFile plot;
};

struct TrainCommand : CommandFiles {
  TrainRequest request;  // without the saved models, which are named below
  std::string init;
  std::string resume;
  NamedFile out;
  NamedFile checkpoint;
  bool verbose = false;
};

// eval, and the part of predict that is the same.
struct ModelCommand : CommandFiles {
  std::string model;
  DataRequest data;
  DeviceRequest device;

  std::string source() const { return data.data.empty() ? "the bundled data" : data.data; }
};

struct PredictCommand : ModelCommand {
  PredictRequest request;
  bool printsCsv = true;  // not if the JSON takes its place
};

struct SweepCommand : CommandFiles {
  TrainRequest request;   // without settings
  bool namesGpu = false;  // by its number
  SweepGrid grid;
  std::vector<Settings> settings;  // one for each model of the grid, without its saved model
  std::vector<std::string> inits;  // the same; empty without --init
  std::string folder;
};

struct BenchCommand : CommandFiles {
  TrainRequest request;
  std::string init;
  int models = 1;
  std::optional<EngineKind> engine;
};

}  // namespace mlp::cli
