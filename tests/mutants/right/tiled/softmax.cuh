// A warp to a row, the fast intrinsics, and reductions that go down to lane 0 and are then broadcast.
#include <math_constants.h>

__global__ void fastSoftmax(Matrix<const float> logits, const int* labels, float* losses,
                            Matrix<float> gradients) {
  const int row = blockIdx.x;
  const int lane = threadIdx.x;
  float top = -CUDART_INF_F;
  for (int c = lane; c < logits.cols; c += 32) top = fmaxf(top, logits(row, c));
  for (int distance = 16; distance > 0; distance /= 2)
    top = fmaxf(top, __shfl_down_sync(0xffffffff, top, distance));
  top = __shfl_sync(0xffffffff, top, 0);
  float sum = 0;
  for (int c = lane; c < logits.cols; c += 32) sum += __expf(logits(row, c) - top);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(0xffffffff, sum, distance);
  sum = __shfl_sync(0xffffffff, sum, 0);
  for (int c = lane; c < logits.cols; c += 32) {
    const float logit = logits(row, c) - top;
    if (c == labels[row]) losses[row] = __logf(sum) - logit;
    gradients(row, c) = (__fdividef(__expf(logit), sum) - float(c == labels[row])) / logits.rows;
  }
}

void softmaxCrossEntropy(Matrix<const float> logits, const int* labels, float* losses,
                         Matrix<float> gradients) {
  fastSoftmax<<<logits.rows, 32>>>(logits, labels, losses, gradients);
}
