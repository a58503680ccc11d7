// Scales a dataset's stored cells on the device.

// One warp owns one row. The padding of `scaled` is left as it is.
template <class Stored, class T>
__global__ void scaleCellsKernel(Matrix<Stored> cells, const double* offsets, const double* divisors,
                                 Matrix<T> scaled) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= cells.rows) return;
  for (int col = threadIdx.x; col < cells.cols; col += 32) {
    if constexpr (std::is_same_v<T, Half>) {
      scaled(row, col) = toHalf(scaledCell<float>(cells(row, col), offsets[col], divisors[col]));
    } else {
      scaled(row, col) = scaledCell<T>(cells(row, col), offsets[col], divisors[col]);
    }
  }
}

template <class Stored, class T>
void scaleCells(Matrix<Stored> cells, const double* offsets, const double* divisors, Matrix<T> scaled) {
  LAUNCH(scaleCellsKernel, ceilDiv(cells.rows, 8), dim3(32, 8), cells, offsets, divisors, scaled);
}
