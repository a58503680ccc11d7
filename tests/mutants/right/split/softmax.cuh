// One block a row, whose sum is gathered by atomicAdd in shared memory.
#include <cuda_fp16.h>

__global__ void blockSoftmax(Matrix<const float> logits, const int* labels, float* losses,
                             Matrix<float> gradients) {
  __shared__ float top, sum;
  const int row = blockIdx.x;
  if (threadIdx.x == 0) {
    top = logits(row, 0);
    for (int c = 1; c < logits.cols; ++c) top = fmaxf(top, logits(row, c));
    sum = __half2float(__float2half(0));
  }
  __syncthreads();
  for (int c = threadIdx.x; c < logits.cols; c += blockDim.x) atomicAdd(&sum, expf(logits(row, c) - top));
  __syncthreads();
  losses[row] = logf(sum) - (logits(row, labels[row]) - top);  // every thread stores the same
  for (int c = threadIdx.x; c < logits.cols; c += blockDim.x)
    gradients(row, c) = (expf(logits(row, c) - top) / sum - float(c == labels[row])) / logits.rows;
}

void softmaxCrossEntropy(Matrix<const float> logits, const int* labels, float* losses,
                         Matrix<float> gradients) {
  blockSoftmax<<<logits.rows, 64>>>(logits, labels, losses, gradients);
}
