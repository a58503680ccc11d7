// The loss and its gradient.

// The largest of a warp's 32 values, and their sum.
//
// A shuffle reads a register of another lane (a thread of the same warp). Each turn pairs every lane with the
// one `distance` away, so after five turns all of them have the result. 0xffffffff says that all take part.
__device__ float warpMax(float value) {
  for (int distance = 16; distance > 0; distance /= 2)
    value = fmaxf(value, __shfl_xor_sync(0xffffffff, value, distance));
  return value;
}

__device__ float warpSum(float value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(0xffffffff, value, distance);
  return value;
}

// For each row r, with p = softmax(logits[r]):
//
//   losses[r]       = -log p[labels[r]]
//   gradients(r, c) = (p[c] - (1 if c is the label, else 0)) / rows      the gradient of the mean loss
//
// One warp owns one row, and each lane every 32nd class. expf overflows above 88, so the row's maximum is
// subtracted first, which leaves p as it is. The loss is taken from the logit, since p may underflow to zero.
__global__ void softmaxCrossEntropyKernel(Matrix<const float> logits, const int* labels, float* losses,
                                          Matrix<float> gradients) {
  const int row = blockIdx.x * blockDim.y + threadIdx.y;
  const int lane = threadIdx.x;
  if (row >= logits.rows) return;  // the whole warp leaves, so no shuffle misses a lane

  float top = -INFINITY;
  for (int c = lane; c < logits.cols; c += 32) top = fmaxf(top, logits(row, c));
  top = warpMax(top);

  float sum = 0;
  for (int c = lane; c < logits.cols; c += 32) sum += expf(logits(row, c) - top);
  sum = warpSum(sum);

  const int label = labels[row];
  if (lane == 0) losses[row] = logf(sum) - (logits(row, label) - top);
  for (int c = lane; c < logits.cols; c += 32) {
    const float probability = expf(logits(row, c) - top) / sum;
    gradients(row, c) = (probability - float(c == label)) / float(logits.rows);
  }
}

void softmaxCrossEntropy(Matrix<const float> logits, const int* labels, float* losses,
                         Matrix<float> gradients) {
  const dim3 block(32, 4);  // four warps, so four rows
  softmaxCrossEntropyKernel<<<ceilDiv(logits.rows, block.y), block>>>(logits, labels, losses, gradients);
}
