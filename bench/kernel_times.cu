// Times a set of textbook kernels on a GPU, and prints JSON. bench/kernel_sets.py builds and runs it.
//
// `step_us` is the fused step, launched as training launches it. `queued_step_us` is the same with the
// launches queued beforehand, so that a slow CPU does not count. With --calls, `calls_us` has each of the ten
// calls alone, replayed from a CUDA graph.

#include <algorithm>
#include <cstdio>
#include <functional>
#include <thread>
#include <vector>

#include "base/console.h"
#include "base/json.h"
#include "base/random.h"
#include "base/device/buffer.h"
#include "base/device/launch.h"
#include "trainer/model/recipe.h"
#include "src/training/textbook_pass.h"

namespace {

using namespace mlp;

Kernels<float> real;
std::vector<std::function<void()>> calls;

template <auto kEntry, class... Arguments>
void record(Arguments... arguments) {
  calls.emplace_back([=] { (real.*kEntry)(arguments...); });
}

double medianMicroseconds(Device& device, int repeats, const std::function<void()>& work) {
  std::vector<double> times;
  for (int round = 0; round < 7; ++round) {
    const Stopwatch clock;
    work();
    device.synchronize();
    times.push_back(1e6 * clock.seconds() / repeats);
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

// The GPU is held back until all the launches are in its queue.
double timeQueued(int steps) {
  cudaEvent_t start = nullptr, end = nullptr;
  checkCuda(cudaEventCreate(&start), "making an event");
  checkCuda(cudaEventCreate(&end), "making an event");
  float least = HUGE_VALF;
  for (int round = 0; round < 5; ++round) {
    const auto hold = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(10)); };
    checkCuda(cudaLaunchHostFunc(gpuStream(), hold, nullptr), "holding the stream");
    cudaEventRecord(start, gpuStream());
    for (size_t i = 0; i < steps * calls.size(); ++i) calls[i % calls.size()]();
    cudaEventRecord(end, gpuStream());
    checkCuda(cudaEventSynchronize(end), "running the steps");
    float milliseconds = 0;
    cudaEventElapsedTime(&milliseconds, start, end);
    least = std::min(least, milliseconds);
  }
  return 1e3 * least / steps;
}

double timeFromGraph(Device& device, const std::function<void()>& call) {
  constexpr int kRepeats = 200;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  checkCuda(cudaStreamBeginCapture(gpuStream(), cudaStreamCaptureModeRelaxed), "capturing");
  for (int i = 0; i < kRepeats; ++i) call();
  checkCuda(cudaStreamEndCapture(gpuStream(), &graph), "capturing");
  checkCuda(cudaGraphInstantiate(&replay, graph, 0), "making the graph");
  return medianMicroseconds(device, kRepeats, [&] { cudaGraphLaunch(replay, gpuStream()); });
}

}  // namespace

int main(int argc, char** /*argv*/) try {
  constexpr int kRows = 128, kSteps = 200;
  Device device({DeviceRequest::kGpu});
  real = textbookKernels<float>(device.select());
  const Network network = capstoneNetwork();
  const auto noise = [&](size_t count) {
    std::vector<float> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = uniform(count, i) / 16;
    return Buffer<float>(device, values);
  };
  const size_t count = network.parameterCount();
  const Buffer<float> inputs = noise(size_t(kRows) * network.inputs()), weights = noise(count);
  const Buffer<float> velocity(device, count), gradients(device, count), losses(device, kRows);
  const Buffer<float> hidden = noise(size_t(kRows) * network.widths[1]), hiddenDeltas = noise(hidden.size());
  const Buffer<float> logits = noise(size_t(kRows) * network.outputs()), logitDeltas = noise(logits.size());
  const Buffer<int> labels(device, kRows);

  using K = Kernels<float>;
  const K recording{record<&K::gemm>,
                    record<&K::addBias>,
                    record<&K::reluForward>,
                    record<&K::reluBackward>,
                    record<&K::softmaxCrossEntropy>,
                    record<&K::columnSum>,
                    record<&K::momentumStep>};
  TextbookPass<float>(recording, network, true,
                      {weights.data(),
                       velocity.data(),
                       gradients.data(),
                       {hidden.data(), logits.data()},
                       {hiddenDeltas.data(), logitDeltas.data()}})
      .step(inputs.matrix(kRows, network.inputs()), labels.data(), losses.data(), 1e-6F, 0.9F);

  const int64_t before = launchContext.launches;
  for (const auto& call : calls) call();
  const int64_t launches = launchContext.launches - before;
  const double step = medianMicroseconds(device, kSteps, [] {
    for (size_t i = 0; i < kSteps * calls.size(); ++i) calls[i % calls.size()]();
  });
  std::vector<double> each;
  for (size_t i = 0; argc > 1 && i < calls.size(); ++i) each.push_back(timeFromGraph(device, calls[i]));
  std::puts(Json::object({{"card", device.name()},
                          {"launches_in_a_step", launches},
                          {"step_us", step},
                          {"queued_step_us", timeQueued(40)},
                          {"calls_us", each}})
                .dump()
                .c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
