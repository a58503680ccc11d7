// From the user's files to Datasets, in these steps:
//
//   formats/source.h      path -> Table. csv/ and formats/ read; nothing has a meaning yet
//   preprocess/targets.h  the targets, as classes or as numbers
//   preprocess/guess.h    a type for each column of text, to which convert.h then holds it
//   preprocess/fit.h      the training rows -> a rule for each column
//   preprocess/encode.h   Table and rules -> Dataset
//   preprocess/scaling.h  its offsets and divisors
//
// preprocess/splits.h takes a training file through them, and apply.h a file for a model that is fitted.
#include "load.h"

#include "base/bundled_data.h"
#include "formats/memory.h"
#include "preprocess/splits.h"

namespace mlp {

namespace {

// Gives the data the caller's own validation rows. A fold gets them too, as its own preprocessing makes them.
void addOwnValidation(Source source, const DataRequest& request, TrainingData& data, Notes& notes) {
  const std::string name = source.table.source;
  if (const std::string breach = loading::breachOf(data.rule, source.table, request); !breach.empty())
    throw badFile(name, breach + "; remove those from one of the two, or their scores would flatter");
  const auto add = [request](Source rows, TrainingData& to, Notes& said) {
    to.validation =
        loading::applyTo(std::move(rows), to.preprocessing, request, loading::IfUnlabelled::kRefuse, said);
    to.ownValidation = true;
  };
  if (data.holdingOut) {
    data.holdingOut = [add, source, without = data.holdingOut](const std::vector<int>& rows) {
      TrainingData fold = without(rows);
      Notes unsaid;
      add(source, fold, unsaid);
      return fold;
    };
  }
  add(std::move(source), data, notes);
  data.notes.insert(data.notes.begin() + 1, name + ": " + counted(data.validation.rows, "validation row"));
}

Source sourceOf(const TableInMemory& rows, const TableInMemory& targets, int threads) {
  Source source{tableOf(rows, threads), tableOf(targets)};
  checkPair(source.table.source, {source.table.rows, 1}, source.labels->source, {source.labels->rows});
  if (rows.weights != nullptr) source.table.weights.assign(rows.weights, rows.weights + rows.rows);
  return source;
}

TrainingData loadFromMemory(const DataRequest& request, const Preprocessing* fitted) {
  Source source = sourceOf(*request.rows, *request.targets, request.threads);
  Notes notes;
  // The places stand for the classes while loading, so that no name can be taken for another, or for a gap.
  const std::vector<std::string> places =
      Preprocessing::bare(1, int(request.classes.size()), Task::kClassify).classNames;
  if (places.size() > limits::kClasses)
    throw badFile("y", format("has %zu classes, past the limit of %zu", places.size(), limits::kClasses));
  const auto checkPlaces = [&](size_t first, size_t end) {
    for (size_t row = first; row < end; ++row) {
      const double place = source.labels->at(row, 0);
      if (!std::isnan(place) && !(place >= 0 && place < double(places.size()) && place == int(place)))
        throw badFile("y", format("must hold whole numbers from 0 to %zu, and no other", places.size() - 1));
    }
  };
  if (!places.empty()) forEachChunk(source.labels->rows, 1 << 16, 1, request.threads, checkPlaces);
  std::optional<Preprocessing> byPlace;
  if (fitted != nullptr && !places.empty()) {
    if (fitted->classNames != request.classes)
      throw badFile("y", "has other classes than the model of " + setting("init"));
    fitted = &byPlace.emplace(*fitted);
    byPlace->classNames = places;
  }
  TrainingData data = loading::loadSplits(std::move(source), request, fitted, notes);
  if (request.validationRows != nullptr)
    addOwnValidation(sourceOf(*request.validationRows, *request.validationTargets, request.threads), request,
                     data, notes);
  if (!places.empty()) {
    data.preprocessing.classNames = request.classes;
    data.preprocessing.classType = request.classType;
  }
  data.notes.insert(data.notes.end(), notes.begin(), notes.end());
  return data;
}

}  // namespace

TrainingData loadTrainingData(const DataRequest& request, const Preprocessing* fitted) {
  using loading::IfUnlabelled;
  const KeptThreads threads(request.threads);
  if (request.rows != nullptr) return loadFromMemory(request, fitted);
  Reading reading{loading::hintsFrom(request, fitted), {}};
  DataPath path(request.data.empty() ? bundledDataFolder() : request.data, reading);
  const bool findLabels =
      fitted != nullptr ? fitted->targetColumns() == 0 : request.target.empty() || isFolder(request.data);
  TrainingData data =
      loading::loadSplits(path.read({Split::kTrain, Split::kUnnamed}, request.labels, findLabels), request,
                          fitted, reading.notes);

  if (!request.validationData.empty()) {
    reading.hints = loading::hintsFrom(request, &data.preprocessing);
    DataPath own(request.validationData, reading);
    addOwnValidation(
        own.read({Split::kValidation, Split::kUnnamed, Split::kTest}, request.validationLabels, true),
        request, data, reading.notes);
  } else if (!request.validationLabels.empty()) {
    throw badUsage(setting("validation-labels") + " needs " + setting("validation-data") +
                   ", the rows that they label");
  }

  const bool ownTest = request.test.empty() && (path.has(Split::kTest) || path.has(Split::kValidation));
  if (ownTest || !request.test.empty()) {
    reading.hints = loading::hintsFrom(request, &data.preprocessing);
    std::optional<DataPath> other;
    Source test =
        loading::readHeldOut(ownTest ? path : other.emplace(request.test, reading), request.testLabels, true);
    const std::string name = test.table.source;
    if (const std::string breach = loading::breachOf(data.rule, test.table, request); !breach.empty())
      reading.notes.push_back(warningAbout(name, breach + ", so its scores may flatter"));
    const auto policy = ownTest && !test.table.isArray() ? IfUnlabelled::kSkip : IfUnlabelled::kRefuse;
    DataRequest forTest = request;
    forTest.weight.clear();  // the preprocessing knows the column, and test rows may lack it
    data.test = loading::applyTo(std::move(test), data.preprocessing, forTest, policy, reading.notes);
    if (data.test.rows > 0)
      data.notes.insert(data.notes.begin() + 1, name + ": " + counted(data.test.rows, "test row"));
  } else if (!request.testLabels.empty()) {
    throw badUsage(setting("test-labels") + " needs " + setting("test") + ", the rows that they label");
  }
  data.notes.insert(data.notes.end(), reading.notes.begin(), reading.notes.end());
  return data;
}

LoadedRows loadRows(const DataRequest& request, const Preprocessing& preprocessing, TargetUse targets) {
  using loading::IfUnlabelled;
  if (request.rows != nullptr) {
    LoadedRows loaded;
    loaded.data = targets == TargetUse::kNeeded
                      ? loading::applyTo(sourceOf(*request.rows, *request.targets, request.threads),
                                         preprocessing, request, IfUnlabelled::kRefuse, loaded.notes)
                      : loading::applyTo({tableOf(*request.rows, request.threads), {}}, preprocessing,
                                         request, IfUnlabelled::kUse, loaded.notes);
    return loaded;
  }
  Reading reading{loading::hintsFrom(request, &preprocessing), {}};
  const bool needed = targets == TargetUse::kNeeded;
  reading.hints.keepEveryRow = !needed;
  reading.hints.keep = request.keep;
  DataPath path(request.data.empty() ? bundledDataFolder() : request.data, reading);
  Source source = loading::readHeldOut(path, needed ? request.labels : "", needed);
  KeptColumns kept = std::move(source.table.kept);
  if (source.table.isArray()) {
    const std::vector<size_t> columns = columnsListed(source.table, request.keep, setting("keep"));
    kept = columnsToKeep(source.table, columns);
    for (size_t i = 0; i < columns.size(); ++i) {
      for (size_t row = 0; row < source.table.rows; ++row)
        kept[i].cells.push_back(source.table.text(row, columns[i]));
    }
  }
  Dataset data = loading::applyTo(std::move(source), preprocessing, request,
                                  needed ? IfUnlabelled::kRefuse : IfUnlabelled::kUse, reading.notes);
  return {std::move(data), std::move(reading.notes), std::move(kept)};
}

namespace {

// The roles that a saved model gives to the columns in a list; none if one of those is new to it.
std::vector<ColumnRule::Role> rolesOf(const Preprocessing& saved, const std::string& list) {
  Table table;
  table.columns.resize(saved.columns.size());
  for (size_t i = 0; i < saved.columns.size(); ++i) table.columns[i].name = saved.columns[i].name;
  std::vector<ColumnRule::Role> roles;
  try {
    for (const size_t column : columnsListed(table, list, "")) roles.push_back(saved.columns[column].role);
  } catch (const Error&) {
    return {};
  }
  return roles;
}

}  // namespace

bool agreesWith(const Preprocessing& saved, const DataRequest& request) {
  const auto ignored = rolesOf(saved, request.ignore);
  const bool sameTargets =
      request.target.empty() || request.target == joined(saved.targetNames, ",") || !request.labels.empty() ||
      rolesOf(saved, request.target) == std::vector(saved.targetNames.size(), ColumnRule::kTarget);
  const auto categorical = rolesOf(saved, request.categorical);
  const bool sameCategories =
      std::none_of(categorical.begin(), categorical.end(), [&](ColumnRule::Role role) {
        return role == ColumnRule::kTarget ? !saved.classifies()
                                           : role != ColumnRule::kCategory && role != ColumnRule::kIgnored;
      });
  const auto numeric = rolesOf(saved, request.numeric);
  const bool sameNumbers = std::all_of(numeric.begin(), numeric.end(), [&](ColumnRule::Role role) {
    return role == ColumnRule::kTarget ? !saved.classifies()
                                       : role == ColumnRule::kNumber || role == ColumnRule::kBoolean;
  });
  return sameTargets && sameCategories && sameNumbers &&
         ignored == std::vector(ignored.size(), ColumnRule::kIgnored) &&
         (request.scale == Scale::kAuto || request.scale == saved.scale) &&
         (!request.transpose || saved.transposeRows > 0) &&
         (request.quantiles.empty() || request.quantiles == saved.quantiles) &&
         (request.task == Task::kAuto || request.task == saved.task);
}

void checkDivisible(const SplitRule& rule, int parts, const std::string& asker) {
  if (rule.allows(parts)) return;
  const std::string needed = !rule.isTimed()    ? " groups in " + setting("group")
                             : rule.isGrouped() ? " groups that start at different times, under " +
                                                      setting("group") + " and " + setting("time")
                                                : " different times in " + setting("time");
  throw badUsage(format("%s needs %d%s, and the training rows have %d", asker.c_str(), parts, needed.c_str(),
                        rule.mostParts()));
}

uint64_t fingerprint(const SplitRule& rule) {
  uint64_t hash = 0;
  for (const int group : rule.groups().ofRow) hash = mix(hash + group);
  for (const double time : rule.times) hash = mix(hash ^ exact::bitCast<uint64_t>(time));
  return hash;
}

uint64_t fingerprint(const Dataset& data) {
  uint64_t hash = mix(uint64_t(data.rows) << 32 | uint64_t(data.features));
  const auto addWords = [&](const auto& values) {
    const auto* bytes = reinterpret_cast<const char*>(values.data());
    const size_t size = values.size() * sizeof values[0];
    uint64_t word = 0;
    size_t at = 0;
    for (; at + sizeof word <= size; at += sizeof word) {
      std::memcpy(&word, bytes + at, sizeof word);
      hash = mix(hash ^ word);
    }
    return decodeUnsigned(bytes + at, size - at, false);
  };
  const auto add = [&](const auto& values) {
    const uint64_t rest = addWords(values);
    hash = mix(hash ^ rest) + values.size() * sizeof values[0];
  };
  // As one array of all the features, however they are stored. Eight rows are a whole number of words.
  const auto addRows = [&](const auto& cells) {
    uint64_t rest = 0;
    std::vector<typename std::decay_t<decltype(cells)>::value_type> eight;
    for (int row = 0; row < data.rows; eight.clear()) {
      for (const int end = std::min(row + 8, data.rows); row < end; ++row) {
        const auto* features = data.unscaledRow(cells, row);
        eight.insert(eight.end(), features, features + data.features);
      }
      rest = addWords(eight);
    }
    hash = mix(hash ^ rest) + size_t(data.rows) * data.features * sizeof cells[0];
  };
  if (data.sparse.isUsed()) {
    add(data.sparse.starts);
    add(data.sparse.columns);
    std::visit(add, data.cells);
  } else {
    std::visit(addRows, data.cells);
  }
  for (const auto* values : {&data.offsets, &data.divisors, &data.targets}) add(*values);
  add(data.labels);
  if (!data.rowWeights.empty()) add(data.rowWeights);
  return hash;
}

}  // namespace mlp
