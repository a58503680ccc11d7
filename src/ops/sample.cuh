// classes[row] = a class drawn from that row's logits.
//
// One thread owns one row, so that its running sum is a plain ascending one, as on the CPU.
template <class T>
__global__ void sampleRows(Matrix<const T> logits, Sampling sampling, int* classes) {
  const int row = int(blockIdx.x * blockDim.x + threadIdx.x);
  if (row < logits.rows) classes[row] = sampling.draw(row, logits.cols, logits.row(row));
}

template <class T>
void launchSample(Matrix<const T> logits, Sampling sampling, int* classes) {
  constexpr int kThreads = 64;
  if (logits.rows > 0)
    LAUNCH(sampleRows, ceilDiv(logits.rows, kThreads), kThreads, logits, sampling, classes);
}
