// Prints the squared error of each batch of one epoch, as the resident engine finds it without learning.
// The network is INPUTS-UNITS...-16. FILE holds floats: 128 rows of features, their targets, and the
// parameters.
//
//   persistent_losses FILE cpu|gpu f32|f16 INPUTS BATCH SMS UNITS...
#include <fstream>

#include "base/exit.h"
#include "trainer/engines/choose.h"

namespace {

using namespace mlp;

void printLosses(const std::vector<std::string>& words) {
  constexpr int kRows = 128, kOutputs = 16;
  std::ifstream file(words.at(0), std::ios::binary);
  const auto take = [&](size_t count) {
    std::vector<float> values(count);
    file.read(reinterpret_cast<char*>(values.data()), std::streamsize(count * sizeof(float)));
    if (!file) throw badFile(words.at(0), "is too short");
    return values;
  };
  const int inputs = std::stoi(words.at(3));
  Network network{{inputs}};
  for (size_t i = 6; i < words.size(); ++i) network.widths.push_back(std::stoi(words[i]));
  network.widths.push_back(kOutputs);
  Dataset dataset{kRows, inputs, take(size_t(kRows) * inputs), {}, {}, {}, {}};
  dataset.offsets.assign(inputs, 0);
  dataset.divisors.assign(inputs, 1);
  dataset.targets = converted<double>(take(size_t(kRows) * kOutputs));

  Recipe recipe;
  recipe.batch = std::stoi(words.at(4));
  recipe.loss = Loss::kMse;
  recipe.learningRate = 0;
  recipe.shuffle = Shuffle::kNever;
  recipe.precision = words.at(2) == "f16" ? Precision::kF16 : Precision::kF32;

  Device device({words.at(1) == "gpu" ? DeviceRequest::kGpu : DeviceRequest::kCpu, 0, 0});
  GpuInfo gpu = device.isGpu() ? device.gpu() : GpuInfo{"emulated", 90, 90, 132, 227 << 10, true, 15, 7};
  gpu.multiprocessors = std::min(gpu.multiprocessors, std::stoi(words.at(5)));
  DeviceData data(device, dataset);
  const Job job{data, network, {recipe}};
  const std::unique_ptr<Engine> engine = makeEngine(EngineKind::kResident, job, gpu);
  engine->load(0, {converted<double>(take(network.parameterCount())), {}, {}});
  for (const double loss : engine->run(0, job.stepsPerEpoch())) printResult(format("%a", loss));
}

}  // namespace

int main(int count, char** arguments) {
  try {
    printLosses({arguments + 1, arguments + count});
    return 0;
  } catch (const mlp::Error& error) {
    mlp::printMessage(error.what());
    return int(exitFor(error.fault()));
  }
}
