// k is split among blocks, each of which goes through its part backwards. They meet through atomicAdd,
// so the epilogue is a launch of its own.

constexpr int kPart = 200;

__global__ void addPart(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
                        int depth) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = i / out.cols;
  const int col = i % out.cols;
  const int first = blockIdx.y * kPart;
  if (row >= out.rows) return;
  float sum = 0;
  for (int k = min(first + kPart, depth) - 1; k >= first; --k)
    sum +=
        (layout == Layout::kAtB ? a(k, row) : a(row, k)) * (layout == Layout::kABt ? b(col, k) : b(k, col));
  atomicAdd(&out(row, col), sum);
}

__global__ void finish(Matrix<float> out, Epilogue<float> epilogue) {
  const size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i >= out.size()) return;
  const float sum = out.data[i] + (epilogue.bias != nullptr ? epilogue.bias[i % out.cols] : 0);
  out.data[i] = epilogue.relu ? max(sum, 0.0F) : sum;
}

void gemm(Layout layout, Matrix<const float> a, Matrix<const float> b, Matrix<float> out,
          Epilogue<float> epilogue) {
  const int depth = layout == Layout::kAtB ? a.rows : a.cols;
  const int blocks = ceilDiv(int(out.size()), 256);
  cudaMemsetAsync(out.data, 0, out.size() * sizeof(float));
  addPart<<<dim3(blocks, ceilDiv(depth, kPart)), 256>>>(layout, a, b, out, depth);
  if (epilogue.bias != nullptr || epilogue.relu) finish<<<blocks, 256>>>(out, epilogue);
}
