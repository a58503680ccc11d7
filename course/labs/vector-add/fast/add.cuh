// A block runs on one multiprocessor, so it takes many blocks to use the whole GPU.

constexpr int kThreads = 256;

// sum[i] = a[i] + b[i], for i from 0 to n - 1.
//
// One thread owns one entry. The last block is partly past the end, so each thread first tests its index.
__global__ void addKernel(const float* a, const float* b, float* sum, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[i] = a[i] + b[i];
}

void add(const float* a, const float* b, float* sum, int n) {
  const int blocks = (n + kThreads - 1) / kThreads;  // rounded up
  addKernel<<<blocks, kThreads>>>(a, b, sum, n);
}
