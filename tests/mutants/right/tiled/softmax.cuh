// One lane a class, the fast intrinsics, and reductions that go down to lane 0 and are then broadcast.
#include <math_constants.h>

__global__ void fastSoftmax(Matrix<const float> logits, const int* labels, float* losses,
                            Matrix<float> gradients) {
  const int row = blockIdx.x;
  const int lane = threadIdx.x;
  const float logit = lane < logits.cols ? logits(row, lane) : -CUDART_INF_F;
  float top = logit;
  for (int distance = 16; distance > 0; distance /= 2)
    top = fmaxf(top, __shfl_down_sync(0xffffffff, top, distance));
  top = __shfl_sync(0xffffffff, top, 0);
  const float weight = __expf(logit - top);
  float sum = weight;
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_down_sync(0xffffffff, sum, distance);
  sum = __shfl_sync(0xffffffff, sum, 0);
  if (lane == labels[row]) losses[row] = __logf(sum) - (logit - top);
  if (lane < logits.cols)
    gradients(row, lane) = (__fdividef(weight, sum) - float(lane == labels[row])) / logits.rows;
}

void softmaxCrossEntropy(Matrix<const float> logits, const int* labels, float* losses,
                         Matrix<float> gradients) {
  LAUNCH(fastSoftmax, logits.rows, 32, logits, labels, losses, gradients);
}
