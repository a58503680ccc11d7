// A table all the way to a Dataset. Its preprocessing is then stored, and applied to what follows a form
// feed.
#include "trainer/data/preprocess/splits.h"
#include "trainer/files/preprocessing_json.h"
#include "fuzz.h"

namespace {

using namespace mlp;

Source read(std::string_view text, const DataRequest& request, const Preprocessing* fitted, Notes& notes) {
  Input input = memoryInput("input", text);
  return {readCsv(input, loading::hintsFrom(request, fitted), notes), {}};
}

void readEveryRow(const Dataset& data, const Preprocessing& fitted) {
  std::vector<double> row(fitted.features());
  for (int i = 0; i < data.rows; ++i) {
    data.readRow(i, row.data());
    for (const double value : row) require(!std::isnan(value));
  }
  for (const int label : data.labels) require(label >= 0 && label < fitted.outputs());
}

}  // namespace

void parse(std::string_view bytes) {
  DataRequest request;
  request.threads = 1;
  request.validation = bytes.size() % 3 == 0 ? 0.3 : 0;
  request.scale = bytes.size() % 5 == 0 ? Scale::kNone : Scale::kAuto;
  request.categorical = bytes.size() % 7 == 0 ? "1-2" : "";
  Notes notes;
  const std::string_view training = bytes.substr(0, bytes.find('\f'));
  const TrainingData data =
      loading::loadSplits(read(training, request, nullptr, notes), request, nullptr, notes);
  readEveryRow(data.train, data.preprocessing);
  readEveryRow(data.validation, data.preprocessing);

  Preprocessing stored;
  try {
    stored = preprocessingFromJson(Json::parse(preprocessingJson(data.preprocessing).dump()));
  } catch (const Error&) {
    std::abort();  // what we write, we must read
  }
  const auto policy = bytes.size() % 2 == 0 ? loading::IfUnlabelled::kUse : loading::IfUnlabelled::kRefuse;
  Source other = read(bytes.substr(bytes.find('\f') + 1), request, &stored, notes);
  readEveryRow(loading::applyTo(std::move(other), stored, request, policy, notes), stored);
}
