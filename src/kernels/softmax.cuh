// Softmax cross-entropy and its gradient, in one pass over the logits.

// Each step swaps values with the lane `distance` away, so all 32 lanes end with the result.
template <class T>
__device__ T warpMax(T value) {
  for (int distance = 16; distance > 0; distance /= 2)
    value = greater(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

template <class T>
__device__ T warpSum(T value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

// losses[r] = -log softmax(logits[r])[labels[r]], and gradients = d(the mean of those) / d(logits).
//
// One warp owns one row, and each lane every 32nd class. exp overflows above 88 in float32, so the
// row's maximum is subtracted first. The loss is taken from the logit, not from the probability,
// which may have underflowed to zero.
template <class T>
__global__ void softmaxCrossEntropyKernel(Matrix<const T> logits, const int* labels, T* losses,
                                          Matrix<T> gradients) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  const int lane = threadIdx.x;
  if (row >= logits.rows) return;  // the whole warp leaves, so no shuffle misses a lane

  T top = logits(row, 0);
  for (int c = lane; c < logits.cols; c += 32) top = greater(top, logits(row, c));
  top = warpMax(top);

  T sum = 0;
  for (int c = lane; c < logits.cols; c += 32) sum += exact::exp(logits(row, c) - top);
  sum = warpSum(sum);

  const int label = labels[row];
  if (lane == 0) losses[row] = exact::log(sum) - (logits(row, label) - top);
  for (int c = lane; c < logits.cols; c += 32) {
    const T probability = exact::exp(logits(row, c) - top) / sum;
    gradients(row, c) = (probability - T(c == label)) * (T(1) / T(logits.rows));
  }
}

template <class T>
void softmaxCrossEntropy(Matrix<const T> logits, const int* labels, T* losses, Matrix<T> gradients) {
  const dim3 block(32, 4);
  LAUNCH(softmaxCrossEntropyKernel, ceilDiv(logits.rows, block.y), block, logits, labels, losses, gradients);
}
