// The calls of the C interface that apply a model to new rows.

#include "../api/importance.h"
#include "../api/report/scores.h"
#include "calls.h"

using namespace mlp;
using namespace mlp::library;

namespace {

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
