// Times a set of the capstone's kernels on a GPU, and prints JSON. bench/kernel_sets.py builds and runs it.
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
#include "base/device/buffer.h"
#include "base/device/launch.h"
#include "base/json.h"
#include "base/random.h"
#include "course/kernels.h"

namespace {

using namespace mlp;

std::vector<std::function<void()>> calls;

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
  const course::Kernels kernels = course::learnersKernels(device.select());
  std::vector<Buffer<float>> owned;
  const auto noise = [&](int rows, int cols) {
    std::vector<float> values(size_t(rows) * cols);
    for (size_t i = 0; i < values.size(); ++i) values[i] = uniform(values.size(), i) / 16;
    return owned.emplace_back(device, values).matrix(rows, cols);
  };
  constexpr int kParameters = 785 * 256 + 257 * 10;
  float *w = noise(1, kParameters).data, *v = noise(1, kParameters).data, *d = noise(1, kParameters).data;
  const Matrix<float> w1(w, 784, 256), w2(w1.row(785), 256, 10), dW1(d, 784, 256), dW2(dW1.row(785), 256, 10);
  const Matrix<float> x = noise(kRows, 784), h = noise(kRows, 256), dH = noise(kRows, 256);
  const Matrix<float> logits = noise(kRows, 10), dlogits = noise(kRows, 10), losses = noise(kRows, 1);
  const Buffer<int> labels(device, kRows);

  // The fused step of mlp_train.cu. Each bias lies after the last row of its weights.
  using course::Layout;
  calls = {[&] {
             kernels.gemm(Layout::kAB, x, w1, h, {w1.row(784), true});
           },
           [&] {
             kernels.gemm(Layout::kAB, h, w2, logits, {w2.row(256), false});
           },
           [&] { kernels.softmaxCrossEntropy(logits, labels.data(), losses.data, dlogits); },
           [&] { kernels.gemm(Layout::kAtB, h, dlogits, dW2, {}); },
           [&] { kernels.columnSum(dlogits, dW2.row(256)); },
           [&] { kernels.gemm(Layout::kABt, dlogits, w2, dH, {}); },
           [&] { kernels.reluBackward(h, dH); },
           [&] { kernels.gemm(Layout::kAtB, x, dH, dW1, {}); },
           [&] { kernels.columnSum(dH, dW1.row(784)); },
           [&] { kernels.momentumStep(w, v, d, kParameters, 1e-6F, 0.9F); }};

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
