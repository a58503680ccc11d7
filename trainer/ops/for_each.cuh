// Kernels that run a piece of work on every row, or every entry, of a matrix. `name` is what errors and
// `bench` call the launch.
#pragma once

#include "team.cuh"

namespace mlp {

constexpr int kRowsPerBlock = 4;

// One warp owns one row, of any length.
template <class Work>
__global__ void rowKernel(int rows, Work work) {
  const int row = int(blockIdx.x * kRowsPerBlock + threadIdx.x / 32);
  if (row < rows) work(WarpTeam{int(threadIdx.x % 32)}, row);
}

template <class Work>
void launchRows(const char* name, int rows, const Work& work) {
  if (rows > 0)
    LAUNCH_NAMED(name, rowKernel, ceilDiv(rows, kRowsPerBlock), 32 * kRowsPerBlock, 0, rows, work);
}

// One thread owns one entry, and a block stays within a row.
template <class Work>
__global__ void entryKernel(int cols, unsigned blocksPerRow, Work work) {
  const int col = int(blockIdx.x % blocksPerRow * blockDim.x + threadIdx.x);
  if (col < cols) work(int(blockIdx.x / blocksPerRow), col);
}

template <class Work>
void launchEntries(const char* name, int rows, int cols, const Work& work) {
  if (rows == 0 || cols == 0) return;
  const int threads = lesser(256, roundUp(cols, 32));
  const unsigned blocksPerRow = ceilDiv(cols, threads);
  LAUNCH_NAMED(name, entryKernel, rows * blocksPerRow, threads, 0, cols, blocksPerRow, work);
}

}  // namespace mlp
