// Softmax and its general backward pass as kernels. One warp owns one row, of any length.

constexpr int kSoftmaxRowsPerBlock = 4;

template <class T>
__global__ void softmaxRows(Matrix<const T> logits, Matrix<T> y) {
  const int row = int(blockIdx.x * kSoftmaxRowsPerBlock + threadIdx.x / 32);
  if (row < y.rows) softmaxRow(WarpTeam{int(threadIdx.x % 32)}, y.cols, logits.row(row), y.row(row));
}

template <class T>
__global__ void softmaxBackwardRows(Matrix<const T> y, Matrix<const T> dy, Matrix<T> dx) {
  const int row = int(blockIdx.x * kSoftmaxRowsPerBlock + threadIdx.x / 32);
  if (row >= y.rows) return;
  softmaxBackwardRow(WarpTeam{int(threadIdx.x % 32)}, y.cols, y.row(row), RowEntries<T>{dy.row(row)},
                     dx.row(row));
}

template <class T>
void launchSoftmax(Matrix<const T> logits, Matrix<T> y) {
  if (y.rows > 0)
    LAUNCH(softmaxRows, ceilDiv(y.rows, kSoftmaxRowsPerBlock), 32 * kSoftmaxRowsPerBlock, logits, y);
}

template <class T>
void launchSoftmaxBackward(Matrix<const T> y, Matrix<const T> dy, Matrix<T> dx) {
  if (y.rows == 0) return;
  LAUNCH(softmaxBackwardRows, ceilDiv(y.rows, kSoftmaxRowsPerBlock), 32 * kSoftmaxRowsPerBlock, y, dy, dx);
}
