// Puts the float64 reference of tests/reference beside central differences and the engines. Prints JSON.
//
//   reference gradients cpu|gpu
//   reference follow cpu|gpu ENGINE STEPS

#include <string>
#include <vector>

#include "../reference/differences.h"
#include "../reference/training.h"
#include "base/console.h"
#include "base/json.h"
#include "trainer/data/load.h"
#include "trainer/engines/choose.h"

namespace mlp {
namespace {

// The largest error in got[first .. end), relative to each entry, but to no less than 1% of their largest.
double relativeError(const std::vector<double>& got, const std::vector<double>& want, size_t first,
                     size_t end) {
  double top = 0, error = 0;
  for (size_t i = first; i < end; ++i) top = std::max(top, std::fabs(want[i]));
  for (size_t i = first; i < end; ++i) {
    const double own = std::fabs(got[i] - want[i]) / std::max(std::fabs(want[i]), top / 100);
    error = std::isnan(own) ? HUGE_VAL : std::max(error, own);
  }
  return error;
}

// The largest error of each engine's gradients, and of central differences, measured as in case 4.
Json threeWays(Device& device, const Dataset& rows, const Network& network, Recipe recipe) {
  std::vector<double> weights = initialWeights(network, recipe.seed);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = weights[i] != 0 ? weights[i] : uniform(1, i) / 8;
  const reference::Model model{network, device.threads(), recipe.loss, recipe.labelSmoothing};
  const reference::Batch batch = reference::batchOf(rows, 0, rows.rows);
  std::vector<double> want;
  model.backward(weights, batch, model.forward(weights, batch), want);

  const auto errorOf = [&](const std::vector<double>& got) {
    double error = 0;
    for (int index = 0; index < network.layerCount(); ++index) {
      const Layer layer = network.layer(index);
      error = std::max({error, relativeError(got, want, layer.weightsAt, layer.biasAt),
                        relativeError(got, want, layer.biasAt, layer.end)});
    }
    return error;
  };
  std::vector<double> probed = want;
  for (size_t i = 0; i < weights.size(); i += 5)
    probed[i] = reference::centralDifference(model, weights, batch, i).value_or(want[i]);
  Json errors = Json::object({{"differences", errorOf(probed)}});

  // At rate 1 and with no momentum, the velocity after one step is minus the gradient.
  recipe.learningRate = 1;
  recipe.momentum = 0;
  DeviceData data(device, rows);
  for (const Precision precision : {Precision::kF32, Precision::kF64}) {
    recipe.precision = precision;
    const Job job{data, network, {recipe}};
    for (const EngineKind kind : {EngineKind::kUnfused, EngineKind::kFused, EngineKind::kGraph,
                                  EngineKind::kResident, EngineKind::kSimd}) {
      if (!planEngine(kind, job).start) continue;
      const std::unique_ptr<Engine> engine = makeEngine(kind, job);
      engine->load(0, {weights, {}, {}});
      engine->run(0, 1);
      std::vector<double> got = engine->save(0).firstMoment;
      for (double& value : got) value = -value;
      errors.set(format("%s %s", precision == Precision::kF32 ? "f32" : "f64", engineName(kind)),
                 errorOf(got));
    }
  }
  return errors;
}

Dataset randomRows(int features, int outputs, Loss loss) {
  Dataset data{37, features, {}, std::vector<double>(features, 0), std::vector<double>(features, 1), {}, {}};
  std::vector<float> cells(size_t(data.rows) * features);
  for (size_t i = 0; i < cells.size(); ++i) cells[i] = 2 * uniform(2, i);
  data.cells = cells;
  const bool values = loss != Loss::kCrossEntropy && loss != Loss::kBrier;
  const bool counts = loss == Loss::kBce || loss == Loss::kPoisson;
  for (int i = 1; loss == Loss::kQuantile && i <= outputs; ++i) data.quantiles.push_back(i / (outputs + 1.0));
  for (int i = 0; values && i < data.rows * outputs; ++i)
    data.targets.push_back(counts ? float(uniform(3, i) > 0) : uniform(3, i));
  for (int i = 0; !values && i < data.rows; ++i) data.labels.push_back(int(randomBits(4, i) % outputs));
  return data;
}

Json gradients(Device& device) {
  const std::pair<const char*, Activation> activations[] = {{"relu", Activation::kRelu},
                                                            {"tanh", Activation::kTanh},
                                                            {"sigmoid", Activation::kSigmoid},
                                                            {"gelu", Activation::kGelu},
                                                            {"identity", Activation::kIdentity}};
  const std::tuple<const char*, Loss, double> losses[] = {{"cross-entropy", Loss::kCrossEntropy, 0},
                                                          {"smoothed", Loss::kCrossEntropy, 0.1},
                                                          {"mse", Loss::kMse, 0},
                                                          {"bce", Loss::kBce, 0},
                                                          {"brier", Loss::kBrier, 0},
                                                          {"mae", Loss::kMae, 0},
                                                          {"huber", Loss::kHuber, 0},
                                                          {"poisson", Loss::kPoisson, 0},
                                                          {"quantile", Loss::kQuantile, 0}};
  Json result = Json::object();
  for (const auto& [activationName, activation] : activations) {
    for (const auto& [lossName, loss, smoothing] : losses) {
      if ((loss > Loss::kBce) != (activation == Activation::kIdentity))
        continue;  // the later ones go together
      Recipe recipe = capstoneRecipe();
      recipe.loss = loss;
      recipe.labelSmoothing = smoothing;
      recipe.shuffle = Shuffle::kNever;
      Json shapes = Json::array();
      for (const Network& network :
           {Network{{45, 33, 7}, activation, true}, Network{{45, 21, 18, 7}, activation, true},
            Network{{45, 21, 7}, activation, false}}) {
        shapes.push(
            threeWays(device, randomRows(network.inputs(), network.outputs(), loss), network, recipe));
      }
      result.set(format("%s %s", activationName, lossName), shapes);
    }
  }
  return result;
}

// The capstone in float64, on an engine and on the reference.
Json follow(Device& device, const std::string& name, int steps) {
  const TrainingData data = loadTrainingData({});
  Recipe recipe = capstoneRecipe();
  recipe.precision = Precision::kF64;
  DeviceData rows(device, data.train);
  const Job job{rows, capstoneNetwork(), {recipe}};
  const auto kind =
      EngineKind(std::find(std::begin(kEngineNames), std::end(kEngineNames), name) - kEngineNames);
  const std::unique_ptr<Engine> engine = makeEngine(kind, job);
  engine->load(0, {initialWeights(job.network, recipe.seed), {}, {}});

  reference::Trainer trainer(job.network, recipe, data.train, device.threads());
  const auto distance = [](const std::vector<double>& got, const std::vector<double>& want) {
    double error = 0;
    for (size_t i = 0; i < want.size(); ++i)
      error = std::isnan(got[i]) ? HUGE_VAL : std::max(error, std::fabs(got[i] - want[i]));
    return error;
  };
  std::vector<double> lossErrors;
  std::vector<double> weightErrors;
  for (int first = 0; first < steps; first += job.stepsPerEpoch()) {
    std::vector<double> losses(std::min(job.stepsPerEpoch(), steps - first));
    for (double& loss : losses) loss = trainer.step();
    lossErrors.push_back(distance(engine->run(first, int(losses.size())), losses));
    weightErrors.push_back(distance(engine->save(0).weights, trainer.state().weights));
  }
  return Json::object(
      {{"loss_errors", lossErrors},
       {"weight_errors", weightErrors},
       {"accuracy", reference::accuracy(trainer.model(), engine->save(0).weights, data.test)}});
}

Json answer(const std::vector<std::string>& words) {
  Device device({words.at(1) == "gpu" ? DeviceRequest::kGpu : DeviceRequest::kCpu});
  return words[0] == "gradients" ? gradients(device) : follow(device, words.at(2), std::stoi(words.at(3)));
}

}  // namespace
}  // namespace mlp

int main(int argc, char** argv) {
  try {
    mlp::printResult(mlp::answer({argv + 1, argv + argc}).dump());
    return 0;
  } catch (const std::exception& error) {
    mlp::printMessage(error.what());
    return 1;
  }
}
