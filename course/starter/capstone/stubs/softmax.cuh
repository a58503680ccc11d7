// For each row r, with p = the softmax of that row of `logits`:
//
//   losses[r]               = -log p[labels[r]]
//   gradients[r * cols + c] = (p[c] - (1 if c is the label, else 0)) / rows     the gradient of the mean loss
//
// One thread owns one row. expf overflows above 88, and p may underflow to zero: docs/learning.md has the way
// round both.
__global__ void softmaxCrossEntropyKernel(const float* logits, const int* labels, float* losses,
                                          float* gradients, int rows, int cols) {
  // Write this.
}

void softmaxCrossEntropy(Matrix<const float> logits, const int* labels, float* losses,
                         Matrix<float> gradients) {
  softmaxCrossEntropyKernel<<<ceilDiv(logits.rows, 64), 64>>>(logits.data, labels, losses, gradients.data,
                                                              logits.rows, logits.cols);
}
