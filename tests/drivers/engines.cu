// Trains on seeded random rows with any engine, the tuned ones on the emulator too, and gives what it
// holds afterwards as doubles: for each model the weights, the moments and each step's loss.
//
//   engines OUT engine=graph widths=13-17-3 steps=5 [name=value ...]
//
// With layout=1 it gives the generic kernel's layout or the graph engine's sliced tiles, as text, and trains
// nothing. With predict=1 it gives the initial network's outputs. With no arguments it answers requests
// instead (requests.h), each with one setting to a line.

#include <fstream>
#include <map>

#include "base/exit.h"
#include "base/spelling.h"
#include "trainer/data/load.h"
#include "trainer/engines/choose.h"
#include "trainer/engines/engines.h"
#include "trainer/engines/graph/estimate.h"
#include "trainer/engines/persistent/generic/plan.h"
#include "requests.h"

namespace {

using namespace mlp;

class Settings {
 public:
  explicit Settings(const std::vector<std::string>& words) {
    for (const std::string& word : words)
      values_[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }

  std::string text(const std::string& name, const std::string& otherwise) const {
    return values_.count(name) != 0 ? values_.at(name) : otherwise;
  }

  double number(const std::string& name, double otherwise) const {
    return values_.count(name) != 0 ? std::stod(values_.at(name)) : otherwise;
  }

  int whole(const std::string& name, int otherwise) const { return int(number(name, otherwise)); }

  // The first name is the default.
  template <class Enum>
  Enum choice(const std::string& name, const std::vector<std::string>& names) const {
    const auto found = std::find(names.begin(), names.end(), text(name, names.front()));
    if (found == names.end()) throw badUsage("unknown " + name);
    return Enum(found - names.begin());
  }

 private:
  std::map<std::string, std::string> values_;
};

Network networkOf(const Settings& settings) {
  Network network;
  for (const std::string& width : splitAt(settings.text("widths", "784-256-10"), '-'))
    network.widths.push_back(std::stoi(width));
  network.activation =
      settings.choice<Activation>("activation", {"relu", "tanh", "sigmoid", "gelu", "identity"});
  network.bias = settings.whole("bias", 1) != 0;
  return network;
}

Recipe recipeOf(const Settings& settings, int model) {
  Recipe recipe = capstoneRecipe(kCapstoneSeed + model);
  recipe.batch = settings.whole("batch", recipe.batch);
  recipe.loss = settings.choice<Loss>(
      "loss", {"cross-entropy", "mse", "brier", "bce", "mae", "huber", "poisson", "quantile"});
  if (settings.whole("weighted", 0) != 0) recipe.classWeights = ClassWeights::kGiven;
  recipe.heldOutRows = settings.whole("held", 0);
  recipe.heldOutAt = model * recipe.heldOutRows + settings.whole("held_at", 0);
  recipe.labelSmoothing = settings.number("smoothing", 0);
  recipe.dropout = settings.number("dropout", 0);
  recipe.optimizer = settings.choice<Optimizer>("optimizer", {"sgd", "adamw", "lbfgs"});
  recipe.learningRate = settings.number("lr", recipe.learningRate) / (1 + model % 4);
  recipe.weightDecay = settings.number("decay", 0);
  recipe.clipNorm = settings.number("clip", 0);
  recipe.schedule = settings.choice<Schedule>("schedule", {"constant", "cosine", "invscaling"});
  recipe.shuffle = settings.whole("reshuffle", 0) != 0 ? Shuffle::kEpoch : Shuffle::kOnce;
  recipe.precision = settings.choice<Precision>("precision", {"f32", "f64", "f16"});
  recipe.convention = settings.choice<Convention>("convention", {"pytorch", "scikit-learn"});
  recipe.alpha = settings.number("alpha", 0) * (1 + model);
  recipe.nesterov = settings.whole("nesterov", 0) != 0;
  recipe.beta2 = settings.number("beta2", recipe.beta2);
  recipe.epsilon = settings.number("epsilon", recipe.epsilon);
  recipe.outputs = networkOf(settings).outputs();
  return recipe;
}

Dataset randomRows(int rows, const Network& network, const Recipe& recipe) {
  const Loss loss = recipe.loss;
  const int features = network.inputs();
  std::vector<float> cells(size_t(rows) * features);
  for (size_t i = 0; i < cells.size(); ++i) cells[i] = uniform(1, i);
  Dataset data{rows, features, cells, std::vector<double>(features, 0.25), std::vector<double>(features, 1.5),
               {},   {}};
  const bool values = loss != Loss::kCrossEntropy && loss != Loss::kBrier;
  const bool counts = loss == Loss::kBce || loss == Loss::kPoisson;
  for (int i = 0; values && i < rows * network.outputs(); ++i)
    data.targets.push_back(counts ? float(uniform(2, i) > 0) : uniform(2, i));
  for (int i = 1; loss == Loss::kQuantile && i <= network.outputs(); ++i)
    data.quantiles.push_back(i / (network.outputs() + 1.0));
  for (int i = 0; recipe.classWeights == ClassWeights::kGiven && i < network.outputs(); ++i)
    data.classWeights.push_back(1.1 + uniform(4, i));
  for (int i = 0; !values && i < rows; ++i) data.labels.push_back(int(randomBits(3, i) % network.outputs()));
  return data;
}

// Makes two runs of features one-hot: from the second feature on, and the last ones. With `dense`, they
// remain cells.
void addCategories(Dataset& data, int count, bool dense) {
  const std::vector<OneHot> runs{{1, count}, {data.features - count, count}};
  std::vector<float>& cells = std::get<1>(data.cells).writable();
  std::vector<int> categories;
  for (int row = 0; row < data.rows; ++row) {
    for (const OneHot& run : runs) {
      categories.push_back(int(randomBits(5, categories.size()) % (count + 1)) - 1);
      for (int i = 0; i < count; ++i)
        cells[row * data.features + run.first + i] = float(i == categories.back());
    }
  }
  for (const OneHot& run : runs) std::fill_n(&data.offsets[run.first + 1], count - 1, 0.0);
  if (dense) return;
  data.oneHots = runs;
  data.categories = categories;
  std::vector<float> rest;
  for (int row = 0; row < data.rows; ++row) {
    for (const int feature : data.featuresOfCells()) rest.push_back(cells[row * data.features + feature]);
  }
  cells = rest;
}

// Keeps about one cell in `period`, but all those of the second 48 features. Only every 50th feature stays
// centred. With `dense`, the zeros remain cells.
void makeSparse(Dataset& data, int period, bool dense) {
  std::vector<float>& cells = std::get<1>(data.cells).writable();
  std::vector<float> entries;
  SparseIndex index{{0}, {}};
  for (int row = 0, at = 0; row < data.rows; ++row, index.endRow()) {
    for (int feature = 0; feature < data.features; ++feature, ++at) {
      if (feature / 48 != 1 && randomBits(6, at) % period != 0) cells[at] = 0;
      if (cells[at] == 0) continue;
      entries.push_back(cells[at]);
      index.columns.push_back(feature);
    }
  }
  for (int feature = 0; feature < data.features; ++feature)
    data.offsets[feature] *= double(feature % 50 == 0);
  if (dense) return;
  cells = entries;
  data.sparse = index;
}

GpuInfo gpuOf(const Settings& settings, Device& device) {
  GpuInfo gpu = device.isGpu() ? device.gpu() : GpuInfo{"emulated", 90, 90, 132, 227 << 10, true, 15, 7};
  gpu.multiprocessors = settings.whole("sms", gpu.multiprocessors);
  if (!device.isGpu()) gpu.codeCapability = settings.whole("code", gpu.codeCapability);
  gpu.sharedBytesPerBlock = std::min<size_t>(gpu.sharedBytesPerBlock, settings.whole("shared_kb", 256) << 10);
  gpu.clustersOf8 = std::min(gpu.clustersOf8, settings.whole("clusters", gpu.clustersOf8));
  if (gpu.clustersOf8 == 0) gpu.clustersOf16 = 0;
  return gpu;
}

// A word for each choice that the generic kernel's planner has made.
std::string layoutOf(const persistent::generic::Plan& plan, const Job& job) {
  const persistent::generic::Strategy& strategy = plan.strategy;
  std::string words = format("tiled=%d", strategy.firstFused);
  const auto add = [&](bool holds, const char* word) { words += holds ? format(" %s", word) : ""; };
  add(strategy.local, "local");
  add(strategy.inShared, "in-shared");
  add(strategy.parts > 1, "parts");
  add(strategy.overlaps, "overlaps");
  add(strategy.isStationary(), strategy.doubleBuffered ? "stationary double-buffered" : "stationary");
  add(strategy.specialized, "specialized");
  add(plan.modelsAtOnce < job.models(), "turns");
  for (const auto& stage : plan.stages) {
    add(stage.chunks() > 1, "chunks");
    add(stage.memoryUse.accumulatesGradient, "accumulates");
    add(stage.memoryUse.deltasInPlace, "in-place");
  }
  return words;
}

// The sliced tiles that the graph engine takes for a float32 step, such as forward:16x32.
std::string slicedTilesOf(const Job& job, const GpuInfo& gpu) {
  using namespace graph;
  std::string words;
  const auto add = [&](const char* role, const TimedTiles& tiles) {
    if (tiles.choice.tiling != Tiling::kSliced) return;
    const SlicedShape& shape = kSlicedShapes[tiles.choice.slicing.shape];
    words += format(" %s:%dx%d%s", role, shape.rows(), shape.cols(), shape.keepsTotals ? "-alone" : "");
    if (tiles.choice.slicing.rounds > 1) words += format(" %s:rounds", role);
  };
  const StepProducts products(job, headFor(job, gpu).has_value());
  const int splits = splitsFor(products.gradients, job, gpu);
  for (const Product& product : products.forward)
    add("forward", quickestTiles<Role::kForward>({product}, job.models(), 1, gpu));
  for (const Product& product : products.deltas)
    add("delta", quickestTiles<Role::kDelta>({product}, job.models(), 1, gpu));
  for (const std::vector<Product>& launch : inLaunches(products.gradients))
    add("gradient", quickestTiles<Role::kGradient>(launch, job.models(), splits, gpu));
  return words + (splits > 1 ? " split-K" : "");
}

Dataset imagesIn(const std::string& folder) {
  DataRequest request;
  request.data = folder;
  return loadTrainingData(request).train;
}

std::string bytesOf(const std::vector<double>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double)};
}

std::string trainedState(const Settings& settings) {
  Device device({settings.choice<DeviceRequest::Kind>("device", {"auto", "cpu", "gpu"}), 0,
                 settings.whole("threads", 0)});
  const Network network = networkOf(settings);
  std::vector<Recipe> recipes(settings.whole("models", 1));
  for (int model = 0; model < int(recipes.size()); ++model) recipes[model] = recipeOf(settings, model);
  const int rows = settings.whole("rows", 0);
  Dataset dataset = rows > 0 ? randomRows(rows, network, recipes[0]) : imagesIn(settings.text("data", ""));
  // A model that touches a row which it should hold out ends as NaN.
  for (int i = 0; recipes.size() == 1 && i < recipes[0].heldOutRows * dataset.features; ++i)
    std::get<1>(dataset.cells).writable()[recipes[0].heldOutAt * dataset.features + i] = NAN;
  for (int row = 0; settings.whole("row_weights", 0) != 0 && row < dataset.rows; ++row)
    dataset.rowWeights.push_back(1 + uniform(6, row));
  if (const int count = settings.whole("categories", 0); count > 0)
    addCategories(dataset, count, settings.whole("dense", 0) != 0);
  if (const int period = settings.whole("sparse", 0); period > 0)
    makeSparse(dataset, period, settings.whole("dense", 0) != 0);
  DeviceData data(device, dataset, settings.choice<Expansion>("expansion", {"auto", "whole", "window"}));
  const Job job{data, network, recipes};
  const GpuInfo gpu = gpuOf(settings, device);
  if (settings.whole("layout", 0) != 0)
    return settings.text("engine", "") == "graph" ? slicedTilesOf(job, gpu)
                                                  : layoutOf(persistent::generic::fitModels(job, gpu), job);
  if (settings.whole("predict", 0) != 0) {
    const std::vector<double> weights = initialWeights(network, kCapstoneSeed);
    return bytesOf(settings.text("engine", "") == "graph"
                       ? graphOutputs(data, network, weights, gpu)
                       : simdOutputs(device.threads(), dataset, network, weights, false));
  }
  const auto kind =
      settings.choice<EngineKind>("engine", {"auto", "unfused", "fused", "graph", "resident", "simd"});
  const std::unique_ptr<Engine> engine = makeEngine(kind, job, gpu, printMessage);

  const int first = settings.whole("first", 0);
  const int steps = settings.whole("steps", 1);
  std::string previous;
  for (int repeat = 0; repeat < settings.whole("repeats", 1); ++repeat) {
    for (int model = 0; model < job.models(); ++model)
      engine->load(model, {initialWeights(network, recipes[model]), {}, {}});
    const Stopwatch clock;
    const std::vector<double> losses = engine->run(first, steps);
    if (repeat < 4)
      printMessage(format("%s, variant %s: %.3f us a step and model", engineName(engine->kind()),
                          engine->variant(), 1e6 * clock.seconds() / steps / job.models()));
    std::string bytes;
    for (int model = 0; model < job.models(); ++model) {
      const TrainingState state = engine->save(model);
      for (const auto* values : {&state.weights, &state.firstMoment, &state.secondMoment})
        bytes += bytesOf(*values);
    }
    bytes += bytesOf(losses);
    if (repeat > 0 && bytes != previous) throw Error(Fault::kFailed, format("repeat %d differs", repeat));
    previous = std::move(bytes);
  }
  if (device.isGpu()) {
    for (const auto& [name, cycles] : engine->timeMilestones(first, steps))
      printMessage(format("%s: %.0f cycles", name, cycles));
  }
  return previous;
}

}  // namespace

int main(int count, char** arguments) {
  if (count == 1) {
    requests::serve([](const std::string& lines) {
      const std::string state = trainedState(Settings(splitAt(lines, '\n')));
      requests::send(state.data(), int64_t(state.size()));
    });
  }
  try {
    const std::string state = trainedState(Settings({arguments + 2, arguments + count}));
    std::ofstream(arguments[1], std::ios::binary) << state;
    return 0;
  } catch (const mlp::Error& error) {
    mlp::printMessage(error.what());
    return int(exitFor(error.fault()));
  }
}
