// Runs one piece of work on every row of a matrix: as a kernel on a GPU, and as plain loops on the
// CPU. The work is an object whose operator() is MLP_HOST_DEVICE. Only code that nvcc compiles reaches a GPU.
#pragma once

#include "base/device/device.h"
#include "team.h"
#ifdef __CUDACC__
#include "for_each.cuh"
#endif

namespace mlp {

// Calls visit(row), a lambda marked MLP_INLINE_LAMBDA, for each row of `cols` values.
template <class Visit>
void forEachRowOnHost(ThreadPool& threads, int rows, int cols, const Visit& visit) {
  const int each = ceilDiv(4096, greater(cols, 1));
  threads.forEach(ceilDiv(rows, each), [&](int task) {
    runWithFma([&]() MLP_INLINE_LAMBDA {
      for (int row = task * each; row < rows && row - task * each < each; ++row) visit(row);
    });
  });
}

inline void countHostLaunch(const Device& device, const char* name) {
  if (device.isGpu())
    throw deviceError(format("%s was not compiled by nvcc, so it cannot reach a GPU's memory", name));
  ++launchContext.launches;
}

// Calls work(team, row): see team.h.
template <class Work>
void forEachRow(Device& device, const char* name, int rows, int cols, const Work& work) {
#ifdef __CUDACC__
  if (device.isGpu()) return launchRows(name, rows, work);
#endif
  countHostLaunch(device, name);
  forEachRowOnHost(device.threads(), rows, cols, [&](int row) MLP_INLINE_LAMBDA { work(SerialTeam(), row); });
}

}  // namespace mlp
