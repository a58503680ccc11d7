// Loads data as `train` does, and prints exactly what the network would see as JSON.
//
//   load --data PATH [train's data flags] [--task classify|regress] [--predict PATH] [--summary 1]
//   load --write PATH        writes stdin there safely
#include <map>

#include "base/exit.h"
#include "base/console.h"
#include "trainer/data/read_file.h"
#include "trainer/data/load.h"
#include "trainer/files/preprocessing_json.h"

namespace {

using mlp::Json;

Json describe(const mlp::Dataset& data, bool withValues) {
  Json json =
      Json::object({{"rows", data.rows}, {"features", data.features}, {"bytes", data.cells.index() == 0}});
  if (!withValues) return json;
  std::vector<double> values(size_t(data.rows) * data.features);
  for (int row = 0; row < data.rows; ++row) data.readRow(row, &values[size_t(row) * data.features]);
  return json.set("x", values)
      .set("labels", data.labels)
      .set("targets", data.targets)
      .set("fingerprint", mlp::fingerprint(data));
}

void run(std::map<std::string, std::string> flags) {
  if (flags.count("--write") > 0) return mlp::writeFile(flags["--write"], mlp::readFile("/dev/stdin"));
  mlp::DataRequest request{flags["--data"],        flags["--labels"], flags["--test"],
                           flags["--test-labels"], flags["--target"], flags["--ignore"],
                           flags["--categorical"]};
  request.validation = std::strtod(flags["--validation"].c_str(), nullptr);
  request.threads = int(std::strtol(flags["--threads"].c_str(), nullptr, 10));
  request.transpose = flags.count("--transpose") > 0;
  if (flags.count("--scale") > 0)
    request.scale = mlp::stored::choiceFrom<mlp::Scale>(flags["--scale"], mlp::stored::kScales);
  if (flags.count("--task") > 0)
    request.task = mlp::stored::choiceFrom<mlp::Task>(flags["--task"], mlp::stored::kTasks);
  const mlp::TrainingData data = mlp::loadTrainingData(request);
  const bool withValues = flags.count("--summary") == 0;
  Json json = Json::object({{"train", describe(data.train, withValues)},
                            {"validation", describe(data.validation, withValues)},
                            {"test", describe(data.test, withValues)},
                            {"preprocessing", preprocessingJson(data.preprocessing)}});
  mlp::Notes notes = data.notes;
  if (flags.count("--predict") > 0) {
    request.data = flags["--predict"];
    const auto stored = mlp::preprocessingFromJson(Json::parse(preprocessingJson(data.preprocessing).dump()));
    const mlp::LoadedRows rows = mlp::loadRows(request, stored, mlp::TargetUse::kUnused);
    json.set("predict", describe(rows.data, withValues));
    notes.insert(notes.end(), rows.notes.begin(), rows.notes.end());
  }
  mlp::printMessage(mlp::joined(notes, "\n"));
  mlp::printResult(json.dump());
}

}  // namespace

int main(int count, char** words) {
  std::signal(SIGXFSZ, SIG_IGN);  // as runMain does
  try {
    std::map<std::string, std::string> flags;
    for (int i = 1; i + 1 < count; i += 2) flags[words[i]] = words[i + 1];
    run(flags);
    return 0;
  } catch (const mlp::Error& error) {
    mlp::printMessage(error.what());
    return int(exitFor(error.fault()));
  }
}
