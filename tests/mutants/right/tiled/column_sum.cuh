// One block a column, and a tree in shared memory whose last steps need only the warp's barrier.

__global__ void treeSum(Matrix<const float> values, float* sums) {
  static __shared__ float partial[128];
  const int thread = threadIdx.x;
  float sum = 0;
  for (int row = thread; row < values.rows; row += 128) sum += values(row, blockIdx.x);
  partial[thread] = sum;
  __syncthreads();
  for (int width = 64; width > 0; width /= 2) {
    if (thread < width) partial[thread] += partial[thread + width];
    if (width > 32) {
      __syncthreads();
    } else {
      __syncwarp();
    }
  }
  if (thread == 0) sums[blockIdx.x] = partial[0];
}

void columnSum(Matrix<const float> values, float* sums) { treeSum<<<values.cols, 128>>>(values, sums); }
