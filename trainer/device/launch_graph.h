// A sequence of launches that is recorded once and then replayed as a whole.
#pragma once

#include "base/device/launch.h"

namespace mlp {

class LaunchGraph {
 public:
  LaunchGraph() = default;
  LaunchGraph(const LaunchGraph&) = delete;
  LaunchGraph& operator=(const LaunchGraph&) = delete;

#ifdef __CUDACC__
  ~LaunchGraph() {
    if (graph_ != nullptr) cudaGraphExecDestroy(graph_);
  }

  // `launches` must do the same on every call, and must not allocate, copy or wait.
  template <class Launches>
  void run(const Launches& launches) {
    if (graph_ == nullptr) record(launches);
    checkCuda(cudaGraphLaunch(graph_, gpuStream()), "launching a graph");
  }

 private:
  template <class Launches>
  void record(const Launches& launches) {
    checkCuda(cudaStreamBeginCapture(gpuStream(), cudaStreamCaptureModeThreadLocal), "recording a graph");
    cudaGraph_t recorded = nullptr;
    try {
      launches();
    } catch (...) {
      if (cudaStreamEndCapture(gpuStream(), &recorded) == cudaSuccess) cudaGraphDestroy(recorded);
      throw;
    }
    checkCuda(cudaStreamEndCapture(gpuStream(), &recorded), "recording a graph");
    const cudaError_t status = cudaGraphInstantiateWithFlags(&graph_, recorded, 0);
    cudaGraphDestroy(recorded);
    checkCuda(status, "building a graph");
  }

  cudaGraphExec_t graph_ = nullptr;
#else
  template <class Launches>
  void run(const Launches& launches) {
    launches();
  }
#endif
};

}  // namespace mlp
