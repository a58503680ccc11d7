// The C interface of include/mlp_train.h, over the typed core: here its tables, settings and models.

#include "../api/version.h"
#include "../files/kinds.h"
#include "base/files.h"
#include "calls.h"

// The rest of it is in the same part, since each file would read the same headers again.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "prediction.cpp"
#include "training.cpp"
// NOLINTEND(bugprone-suspicious-include)

using namespace mlp;
using namespace mlp::library;

namespace {

mlp_status toBytes(const mlp_model* model, bool withState, const void** bytes, size_t* size) {
  return guarded({model, bytes, size}, [&] {
    const Checkpoint* state = withState && model->state ? &*model->state : nullptr;
    std::string& held = model->bytes[int(withState)];
    std::call_once(model->serialised[int(withState)], [&] { held = modelBytes(model->model, state); });
    *bytes = held.data();
    *size = held.size();
  });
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
