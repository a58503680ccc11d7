// Rounds a float32 matrix to halves, as Panels.
#pragma once

#include "views.cuh"

namespace mlp::graph {

// to = scale * from. A block owns 32 rows of one panel (x) of one model (y), and a thread one quad.
template <class Work>
__global__ void __launch_bounds__(Work::kThreads) roundToHalves(MLP_GRID_CONSTANT Work work) {
  const int model = blockIdx.y;
  const Panels to = work.to.ofModel(model);
  const int panels = ceilDiv(to.cols, Panels::kCols);
  const int row = blockIdx.x / panels * Work::kRows + threadIdx.x / 8;
  const int col = blockIdx.x % panels * Panels::kCols + threadIdx.x % 8 * 4;
  const int rows = work.ofBatch ? work.step.settings(model).rows : to.rows;
  const int source = work.from.gathered && row < rows ? work.step.rows(model)[row] : row;
  gridDependencyWait();
  if (row >= to.rows || col >= to.cols) return;
  Quad values = row < rows ? Rows(work.from, model).load(source, col) : Quad{};
  MLP_UNROLL
  for (int i = 0; i < 4; ++i) values[i] *= work.scale;
  storeHalves(to, row, col, values);
}

}  // namespace mlp::graph
