// Each command's flags as typed values: all that the commands see of the command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "../../api/settings/table.h"
#include "base/outputs.h"
#include "grid.h"

namespace mlp::cli {

// The outputs that any command may have.
struct CommandFiles {
  NamedFile json;
  NamedFile plot;
};

struct TrainCommand : CommandFiles {
  Request request;  // its saved models are not read yet
  std::string resume;
  NamedFile out;
  NamedFile checkpoint;
  bool verbose = false;
};

// eval, and the part of predict that is the same.
struct ModelCommand : CommandFiles {
  std::string model;
  Request request;
  bool importance = false;  // for eval

  std::string source() const { return request.data.data.empty() ? "the bundled data" : request.data.data; }
};

struct PredictCommand : ModelCommand {
  bool printsCsv = true;  // not if the JSON takes its place
};

struct SweepCommand : CommandFiles {
  Request request;        // what the models share
  bool namesGpu = false;  // by its number
  SweepGrid grid;
  std::vector<Settings> settings;  // one for each model of the grid, without its saved model
  std::vector<std::string> inits;  // the same; empty without --init
  std::string folder;
};

struct BenchCommand : CommandFiles {
  Request request;
  int models = 1;
  std::optional<EngineKind> engine;
};

}  // namespace mlp::cli
