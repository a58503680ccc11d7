// The maximum and the sum in one online pass.

template <class T>
__global__ void onlineSoftmax(Matrix<const T> logits, const int* labels, T* losses, Matrix<T> gradients) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= logits.rows) return;
  T top = -INFINITY;
  T sum = 0;
  for (int c = 0; c < logits.cols; ++c) {
    const T higher = fmax(top, logits(row, c));
    sum = sum * exp(top - higher) + exp(logits(row, c) - higher);
    top = higher;
  }
  losses[row] = log(sum) + top - logits(row, labels[row]);
  for (int c = 0; c < logits.cols; ++c) gradients(row, c) = exp(logits(row, c) - top) / (sum * logits.rows);
  gradients(row, labels[row]) -= T(1) / logits.rows;
}

template <class T>
void softmaxCrossEntropy(Matrix<const T> logits, const int* labels, T* losses, Matrix<T> gradients) {
  onlineSoftmax<T><<<ceilDiv(logits.rows, 32), 32>>>(logits, labels, losses, gradients);
}
