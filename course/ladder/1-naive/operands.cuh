// What the rungs' GEMMs share, however they get their sums.
#pragma once

// Entry (row, col) of a tile, or of its transpose.
template <bool kTransposed, class Stored>
__device__ float entry(const Stored& stored, int row, int col) {
  return kTransposed ? stored(col, row) : stored(row, col);
}

// Applies the epilogue to a whole sum, and stores it if it lies within `out`.
__device__ void finish(Matrix<float> out, int row, int col, float sum, Epilogue<float> epilogue) {
  if (!out.contains(row, col)) return;
  if (epilogue.bias != nullptr) sum += epilogue.bias[col];
  out(row, col) = epilogue.relu && sum < 0 ? 0 : sum;
}
