// sum[i] = a[i] + b[i], for i from 0 to n - 1.
__global__ void addKernel(const float* a, const float* b, float* sum, int n) {
  // Write this.
}

// The pointers are to device memory, and n is at least 1.
void add(const float* a, const float* b, float* sum, int n) {
  addKernel<<<1, 256>>>(a, b, sum, n);  // one block of 256 threads, to begin with
}
