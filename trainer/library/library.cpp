// The C interface of include/mlp_train.h, over the typed core.

#pragma GCC visibility push(default)
#include "include/mlp_train.h"
#pragma GCC visibility pop

#include <algorithm>
#include <atomic>
#include <clocale>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../api/importance.h"
#include "../api/report/training.h"
#include "../api/version.h"
#include "../files/kinds.h"
#include "../files/preprocessing_json.h"
#include "base/files.h"
#include "gpu.h"
#include "settings.h"
#include "table.h"

struct mlp_table : mlp::LibraryTable {};

struct mlp_settings : mlp::LibrarySettings {
  std::vector<std::string> classes;
  std::string classType;
  std::vector<double> classWeights;
  std::optional<mlp::TableInMemory> groups, times, validationRows, validationTargets;
  mlp_progress progress = nullptr;
  void* context = nullptr;
  std::shared_ptr<const mlp::SavedModel> start;
  mlp::Sequel sequel = mlp::Sequel::kNone;
  mlp_epoch onEpoch = nullptr;
  void* epochContext = nullptr;
};

struct mlp_model {
  mlp::Model model;
  std::string json;
  bool foreign = false;
  std::optional<mlp::Checkpoint> state{};  // of its optimiser, for training to go on from
  std::vector<std::string> outputNames = model.preprocessing.outputNames();
  mutable std::once_flag serialised[2]{};  // these two: without that state, and with it
  mutable std::string bytes[2]{};
  uint64_t serial = ++made;

  static inline std::atomic<uint64_t> made{0};
};

namespace {

using namespace mlp;

thread_local std::string message;

void addNote(const std::string& line) { message += line + '\n'; }

// The host program may have chosen a locale with a decimal comma, which printf and strtod would follow.
class PlainLocale {
 public:
  PlainLocale() {
    static const locale_t kPlain = newlocale(LC_ALL_MASK, "C", nullptr);
    earlier_ = uselocale(kPlain);
  }
  PlainLocale(const PlainLocale&) = delete;
  ~PlainLocale() { uselocale(earlier_); }

 private:
  locale_t earlier_;
};

// Runs the body of a call. No exception gets past it, and none of `needed` may be null.
template <class Body>
mlp_status guarded(std::initializer_list<const void*> needed, const Body& body) noexcept {
  const auto failure = [](mlp_status status, const char* cause) {
    try {
      message = cause;
    } catch (...) {
      message.clear();
    }
    return status;
  };
  try {
    const PlainLocale locale;
    message.clear();
    if (std::count(needed.begin(), needed.end(), nullptr) > 0) throw badUsage("an argument is NULL");
    body();
    return MLP_OK;
  } catch (const Error& error) {
    constexpr mlp_status kStatuses[] = {MLP_DIVERGED, MLP_BAD_INPUT, MLP_DEVICE_ERROR, MLP_CANCELLED};
    return failure(kStatuses[int(error.fault())], error.what());
  } catch (const std::bad_alloc&) {
    return failure(MLP_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failure(MLP_DEVICE_ERROR, error.what());
  } catch (...) {
    return failure(MLP_DEVICE_ERROR, "a callback threw an exception");
  }
}

const mlp_settings& orDefaults(const mlp_settings* settings) {
  static const mlp_settings kDefaults;
  return settings != nullptr ? *settings : kDefaults;
}

// The same, for a call whose messages may name a setting.
template <class Body>
mlp_status guarded(const mlp_settings* settings, std::initializer_list<const void*> needed,
                   const Body& body) noexcept {
  const CallersWords words(orDefaults(settings).speller());
  return guarded(needed, body);
}

mlp_model* newModel(Model model, Json json = Json::object()) {
  json.set("network", networkJson(model.network)).set("recipe", recipeJson(model.recipe));
  json.set("preprocessing", preprocessingJson(model.preprocessing));
  return new mlp_model{std::move(model), json.dump()};
}

TableInMemory named(const mlp_table& table, const char* name) {
  TableInMemory copy = table.table;
  copy.name = name;
  return copy;
}

Request trainRequest(const mlp_settings& given) {
  Request request = given.request();
  if (request.engine == EngineKind::kFused || request.engine == EngineKind::kUnfused)
    throw badUsage(setting("engine", engineName(request.engine)) +
                   " runs the textbook kernels, which are for the command alone");
  Settings& settings = request.settings;
  if (!request.init.empty())
    settings.init = std::make_shared<const SavedModel>(SavedModel{request.init, readModelFile(request.init)});
  if (given.start) settings.init = given.start;
  settings.sequel = given.sequel;
  if (!given.classes.empty() && !settings.loss) settings.loss = Loss::kCrossEntropy;
  if (!given.classes.empty() && settings.task() != Task::kClassify)
    throw badUsage(setting("loss", kLossNames[int(*settings.loss)]) + " is not for classes");
  if (!given.classWeights.empty()) settings.classWeights = ClassWeights::kGiven;
  settings.givenWeights = given.classWeights;
  const auto address = [](const std::optional<TableInMemory>& table) { return table ? &*table : nullptr; };
  request.data.groups = address(given.groups);
  request.data.times = address(given.times);
  request.data.validationRows = address(given.validationRows);
  request.data.validationTargets = address(given.validationTargets);
  request.data.classes = given.classes;
  request.data.classType = given.classType;
  return request;
}

// What a later run needs, beside the weights, to go on from this one.
std::optional<Checkpoint> stateAfter(TrainResult& result) {
  const Recipe& recipe = result.model.recipe;
  Run& run = result.run;
  if (!result.isRunsOwn || run.epochs.empty() || recipe.optimizer == Optimizer::kLbfgs) return std::nullopt;
  const int epochs = int(run.epochs.size());
  Checkpoint state;
  state.elapsed = {recipe.before.steps + run.step, recipe.before.rows + int64_t(epochs) * result.rows,
                   (recipe.before.epochs + epochs) % (1 << 30)};
  state.runs.emplace_back(std::move(run.state)).plateau = run.plateau;
  state.runs.front().state.weights = result.model.weights;
  return state;
}

mlp_status toBytes(const mlp_model* model, bool withState, const void** bytes, size_t* size) {
  return guarded({model, bytes, size}, [&] {
    const Checkpoint* state = withState && model->state ? &*model->state : nullptr;
    std::string& held = model->bytes[int(withState)];
    std::call_once(model->serialised[int(withState)], [&] { held = modelBytes(model->model, state); });
    *bytes = held.data();
    *size = held.size();
  });
}

void checkRoom(const mlp_table& features, size_t width, size_t capacity) {
  if (features.table.rows > capacity / width)
    throw badUsage(format("there is room for %zu values, and %zu rows need %zu each", capacity,
                          features.table.rows, width));
}

LoadedRows rowsFor(const Model& model, const TableInMemory& rows, DataRequest request,
                   const TableInMemory* targets = nullptr) {
  request.rows = &rows;
  request.targets = targets;
  request.ignore = request.numeric = "";  // the model has them
  LoadedRows loaded =
      loadRows(request, model.preprocessing, targets != nullptr ? TargetUse::kNeeded : TargetUse::kUnused);
  for (const std::string& line : loaded.notes) addNote(line);
  return loaded;
}

// Every device gives the same bits, so very little work stays on this thread, whatever was asked for.
Request sizedFor(Request request, const Model& model, size_t rows) {
  if (double(rows) * double(model.weights.size()) < 1e7) {
    request.device.kind = DeviceRequest::kCpu;
    request.device.threads = request.data.threads = 1;
  }
  return request;
}

void predictTable(const Model& model, const TableInMemory& x, const Request& request, double* outputs) {
  const LoadedRows loaded = rowsFor(model, x, request.data);
  const auto turn = takeTurn(request.device, [] {});
  Device device(request.device);
  DeviceData rows(device, loaded.data);
  predict(model, rows, {x.name, true}, [&](const Answers& answers) {
    std::copy(answers.numbers.begin(), answers.numbers.end(),
              outputs + size_t(answers.firstRow) * model.network.outputs());
  });
}

// The quick way for a matrix of plain numbers. Returns false if it must go the general way after all, which
// also finds the first of its faults.
bool predictMatrix(const mlp_model& saved, const TableInMemory& x, Request request, double* outputs) try {
  const Model& model = saved.model;
  std::optional<Rows> unusual;
  if (const auto turn = takeTurn(request.device, [] {}); turn.owns_lock()) {
    unusual = keptPredictor(request.device, model, saved.serial, x.float64).predict(x, outputs);
  } else {
    Device device(request.device);
    unusual = MatrixPredictor(device, model, x.float64, x.rows).predict(x, outputs);
  }
  if (!unusual || unusual->empty()) return unusual.has_value();

  const size_t rowBytes = x.width * (x.float64 ? sizeof(double) : sizeof(float));
  std::vector<char> cells(unusual->size() * rowBytes);
  for (size_t i = 0; i < unusual->size(); ++i) copyRows(x, (*unusual)[i], 1, &cells[i * rowBytes]);
  const TableInMemory few{x.name,  unusual->size(),    {}, cells.data(), x.float64,
                          x.width, ptrdiff_t(x.width), 1};
  const size_t width = model.network.outputs();
  std::vector<double> answers(few.rows * width);
  request.data.asIs = false;  // whatever these rows alone say of the scale must not become a warning
  predictTable(model, few, sizedFor(request, model, few.rows), answers.data());
  for (size_t i = 0; i < few.rows; ++i)
    std::copy_n(&answers[i * width], width, outputs + (*unusual)[i] * width);
  return true;
} catch (const Error& error) {
  if (error.fault() == Fault::kDevice) throw;
  message.clear();
  return false;
}

}  // namespace

const char* mlp_version() { return kVersion; }
const char* mlp_message() { return message.c_str(); }

mlp_status mlp_table_from_matrix(const void* values, mlp_type type, size_t rows, size_t columns,
                                 ptrdiff_t row_stride, ptrdiff_t column_stride, mlp_table** table) {
  return guarded({values, table}, [&] {
    *table = new mlp_table{{{"", rows, {}, values, type == MLP_FLOAT64, columns, row_stride, column_stride}}};
  });
}

mlp_status mlp_table_from_csr(const void* values, mlp_type type, size_t rows, size_t columns,
                              const int64_t* row_starts, const int32_t* entry_columns, mlp_table** table) {
  return guarded({values, row_starts, entry_columns, table}, [&] {
    *table = new mlp_table{
        {{"", rows, {}, values, type == MLP_FLOAT64, columns, 0, 0, row_starts, entry_columns}}};
  });
}

mlp_status mlp_table_new(size_t rows, mlp_table** table) {
  return guarded({table}, [&] { *table = new mlp_table{{{"", rows}}}; });
}

mlp_status mlp_table_add_numbers(mlp_table* table, const char* name, const double* values) {
  return guarded({table, values}, [&] { table->add(name, ColumnType::kNumber, values); });
}

mlp_status mlp_table_add_booleans(mlp_table* table, const char* name, const double* values) {
  return guarded({table, values}, [&] { table->add(name, ColumnType::kBoolean, values); });
}

mlp_status mlp_table_add_dates(mlp_table* table, const char* name, const double* seconds, mlp_zone zone) {
  return guarded({table, seconds}, [&] {
    if (unsigned(zone) > MLP_ZONE_LOCAL) throw badUsage("the zone is not one of mlp_zone");
    table->add(name, ColumnType::kDate, seconds).zone = Zone(zone);
  });
}

mlp_status mlp_table_add_categories(mlp_table* table, const char* name, const int32_t* codes,
                                    const char* const* texts, size_t text_count) {
  return guarded({table, codes}, [&] { table->add(name, ColumnType::kCategory, codes, texts, text_count); });
}

mlp_status mlp_table_add_text(mlp_table* table, const char* name, const int32_t* codes,
                              const char* const* texts, size_t text_count) {
  return guarded({table, codes}, [&] { table->add(name, ColumnType::kText, codes, texts, text_count); });
}

mlp_status mlp_table_set_weights(mlp_table* table, const double* weights) {
  return guarded({table}, [&] { table->table.weights = weights; });
}

void mlp_table_free(mlp_table* table) { delete table; }

mlp_status mlp_settings_new(mlp_settings** settings) {
  return guarded({settings}, [&] { *settings = new mlp_settings; });
}

mlp_status mlp_settings_set_naming(mlp_settings* settings, mlp_naming naming) {
  return guarded({settings}, [&] { settings->byParameter = naming == MLP_BY_PARAMETER; });
}

mlp_status mlp_settings_set(mlp_settings* settings, const char* name, const char* value) {
  return guarded(settings, {settings, name}, [&] { settings->set(name, value); });
}

mlp_status mlp_settings_set_classes(mlp_settings* settings, const char* const* names, const double* weights,
                                    size_t count) {
  return guarded(settings, {settings, names}, [&] {
    if (std::count(names, names + count, nullptr) > 0) throw badUsage("a class's name is NULL");
    const std::vector<double> all(weights, weights + (weights != nullptr ? count : 0));
    if (!std::all_of(all.begin(), all.end(), [](double weight) { return weight >= 0 && weight < 1e30; }))
      throw badUsage(setting("class-weight") + " takes numbers, 0 or more");
    settings->classes.assign(names, names + count);
    settings->classWeights = all;
  });
}

mlp_status mlp_settings_set_class_type(mlp_settings* settings, const char* type) {
  return guarded({settings, type}, [&] {
    if (std::count(std::begin(stored::kClassTypes), std::end(stored::kClassTypes), std::string_view(type)) ==
        0)
      throw badUsage("a class's type is text, integer, float, boolean or date");
    settings->classType = type;
  });
}

mlp_status mlp_settings_set_split_rules(mlp_settings* settings, const mlp_table* groups,
                                        const mlp_table* times) {
  return guarded({settings}, [&] {
    settings->groups = groups != nullptr ? std::optional(named(*groups, "groups")) : std::nullopt;
    settings->times = times != nullptr ? std::optional(named(*times, "time")) : std::nullopt;
  });
}

mlp_status mlp_settings_set_validation(mlp_settings* settings, const mlp_table* features,
                                       const mlp_table* targets) {
  return guarded({settings, features, targets}, [&] {
    settings->validationRows = named(*features, "X_val");
    settings->validationTargets = named(*targets, "y_val");
  });
}

mlp_status mlp_settings_set_progress(mlp_settings* settings, mlp_progress progress, void* context) {
  return guarded({settings}, [&] {
    settings->progress = progress;
    settings->context = context;
  });
}

mlp_status mlp_settings_set_epoch_callback(mlp_settings* settings, mlp_epoch callback, void* context) {
  return guarded({settings}, [&] {
    settings->onEpoch = callback;
    settings->epochContext = context;
  });
}

mlp_status mlp_settings_set_start(mlp_settings* settings, const mlp_model* model, mlp_sequel sequel) {
  return guarded({settings}, [&] {
    if (unsigned(sequel) > MLP_PARTIAL_FIT) throw badUsage("the sequel is not one of mlp_sequel");
    settings->sequel = Sequel(sequel);
    settings->start = nullptr;
    if (model == nullptr) return;
    settings->start = std::make_shared<const SavedModel>(
        SavedModel{"the earlier model", {model->model, model->foreign, model->state}});
  });
}

void mlp_settings_free(mlp_settings* settings) { delete settings; }

mlp_status mlp_train(const mlp_table* features, const mlp_table* targets, const mlp_settings* settings,
                     mlp_model** model) {
  return guarded(settings, {features, targets, model}, [&] {
    const mlp_settings& given = orDefaults(settings);
    const TableInMemory x = named(*features, "X");
    const TableInMemory y = named(*targets, "y");
    Request request = trainRequest(given);
    request.data.rows = &x;
    request.data.targets = &y;

    bool cancelled = false;
    std::string notes;  // apart from `message`, since the callback may call the library too
    TrainCallbacks callbacks;
    callbacks.note = [&](const std::string& line) { notes += line + '\n'; };
    callbacks.shouldStop = [&] { return cancelled; };
    callbacks.progress = [&](const std::string& task, double fraction, const std::string& detail) {
      if (given.progress != nullptr &&
          given.progress(given.context, task.c_str(), fraction, detail.c_str()) != 0)
        cancelled = true;
    };
    if (given.onEpoch != nullptr) {
      callbacks.onEpoch = [&](const Model& now, const Run& run) {
        const EpochRecord& last = run.epochs.back();
        given.onEpoch(given.epochContext, int(run.epochs.size()), last.trainLoss,
                      last.validation ? valueOf(*last.validation, now.recipe.metric) : NAN);
      };
    }
    const auto stopIfCancelled = [&] {
      if (cancelled) throw Error(Fault::kInterrupted, "cancelled");
    };
    std::unique_lock<std::timed_mutex> turn;
    request.beforeGpu = [&] {
      turn = takeTurn(request.device, [&] {
        callbacks.progress("waiting for the GPU", 0, "");
        stopIfCancelled();
      });
    };
    TrainResult result = trainModel(request, callbacks);
    stopIfCancelled();
    if (result.run.divergence) throw diverged(result);
    Json json = trainingJson(result);
    std::optional<Checkpoint> state = stateAfter(result);
    *model = newModel(std::move(result.model), std::move(json));
    (*model)->state = std::move(state);
    message = notes;
  });
}

mlp_status mlp_predict(const mlp_model* model, const mlp_table* features, const mlp_settings* settings,
                       double* outputs, size_t capacity) {
  return guarded(settings, {model, features, outputs}, [&] {
    checkRoom(*features, mlp_model_outputs(model), capacity);
    const TableInMemory x = named(*features, "X");
    Request request = sizedFor(orDefaults(settings).request(), model->model, x.rows);
    request.device = deviceToPredict(request.device, model->model, x.rows);
    if (MatrixPredictor::serves(model->model.preprocessing, x) && predictMatrix(*model, x, request, outputs))
      return;
    predictTable(model->model, x, request, outputs);
  });
}

mlp_status mlp_preprocess(const mlp_model* model, const mlp_table* features, const mlp_settings* settings,
                          double* inputs, size_t capacity) {
  return guarded(settings, {model, features, inputs}, [&] {
    const size_t width = mlp_model_inputs(model);
    checkRoom(*features, width, capacity);
    const LoadedRows loaded =
        rowsFor(model->model, named(*features, "X"), orDefaults(settings).request().data);
    for (int row = 0; row < loaded.data.rows; ++row) loaded.data.readRow(row, inputs + row * width);
  });
}

mlp_status mlp_importance(const mlp_model* model, const mlp_table* features, const mlp_table* targets,
                          const mlp_settings* settings, double* rises, size_t capacity) {
  return guarded(settings, {model, features, targets, rises}, [&] {
    const Preprocessing& fitted = model->model.preprocessing;
    if (const size_t columns = fitted.columns.size() - fitted.targetColumns(); capacity < columns)
      throw badUsage(
          format("there is room for %zu values, and the model has %zu columns", capacity, columns));
    const TableInMemory y = named(*targets, "y");
    Request request = orDefaults(settings).request();
    const LoadedRows loaded = rowsFor(model->model, named(*features, "X"), request.data, &y);
    request.device = deviceToPredict(request.device, model->model, loaded.data.rows * fitted.columns.size());
    const auto turn = takeTurn(request.device, [] {});
    Device device(request.device);
    DeviceData rows(device, loaded.data);
    const Importance found = ImportanceMeter(model->model, rows).measure();
    for (size_t column = 0; column < fitted.columns.size(); ++column) {
      if (fitted.columns[column].role == ColumnRule::kTarget) continue;
      *rises++ = found.rises[column].empty() ? 0 : meanAndDeviation(found.rises[column]).first;
    }
  });
}

size_t mlp_model_outputs(const mlp_model* model) {
  return model != nullptr ? model->model.network.outputs() : 0;
}
size_t mlp_model_inputs(const mlp_model* model) {
  return model != nullptr ? model->model.network.inputs() : 0;
}

const char* mlp_model_output_name(const mlp_model* model, size_t output) {
  if (output >= mlp_model_outputs(model)) return nullptr;
  return model->outputNames[output].c_str();
}

const char* mlp_model_json(const mlp_model* model) {
  return model != nullptr ? model->json.c_str() : nullptr;
}

mlp_status mlp_model_save(const mlp_model* model, const char* path) {
  return guarded({model, path}, [&] {
    checkReplaceable(path, kModelFile, "saving");
    writeFile(path, modelBytes(model->model));
  });
}

mlp_status mlp_model_load(const char* path, mlp_model** model) {
  return guarded({path, model}, [&] {
    ModelFile file = readModelFile(path);
    if (file.foreign)
      addNote(std::string("warning: ") + path +
              " holds only weights, so ReLU and unscaled columns are assumed. To say otherwise, train from "
              "it for no epochs, with init, activation and scale");
    *model = newModel(std::move(file.model));
    (*model)->foreign = file.foreign;
  });
}

mlp_status mlp_model_to_bytes(const mlp_model* model, const void** bytes, size_t* size) {
  return toBytes(model, false, bytes, size);
}

mlp_status mlp_model_state_to_bytes(const mlp_model* model, const void** bytes, size_t* size) {
  return toBytes(model, true, bytes, size);
}

mlp_status mlp_model_from_bytes(const void* bytes, size_t size, mlp_model** model) {
  return guarded({bytes, model}, [&] {
    try {
      ModelFile file = parseModelFile({static_cast<const char*>(bytes), size});
      *model = newModel(std::move(file.model));
      (*model)->foreign = file.foreign;
      if (file.checkpoint && file.checkpoint->elapsed.epochs > 0)
        (*model)->state = std::move(file.checkpoint);
    } catch (const Error& error) {
      throw badFile("the model", error.what());
    }
  });
}

void mlp_model_free(mlp_model* model) { delete model; }
