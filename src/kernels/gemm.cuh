// Matrix multiplication in shared-memory tiles.

constexpr int kTile = 16;

// The extra column puts each row in other banks, so writing a tile down its columns is not slow.
template <class T>
using Tile = T[kTile][kTile + 1];

// Fills a tile with the 16 x 16 entries that start at (top, left) of `matrix`, or of its transpose.
//
// Each thread loads one entry. Neighbouring threads read neighbouring addresses in both layouts: it is
// the store to shared memory that transposes. Entries past the edge are zeros, which add nothing.
template <bool kTransposed, class T>
__device__ void loadTile(Tile<T>& tile, Matrix<const T> matrix, int top, int left) {
  const int row = (kTransposed ? left : top) + threadIdx.y;
  const int col = (kTransposed ? top : left) + threadIdx.x;
  const T value = row < matrix.rows && col < matrix.cols ? matrix(row, col) : T(0);
  if (kTransposed) {
    tile[threadIdx.x][threadIdx.y] = value;
  } else {
    tile[threadIdx.y][threadIdx.x] = value;
  }
}

// out = epilogue(a b), with either operand transposed.
//
// A block owns a 16 x 16 tile of `out`, and a thread one entry of it. A thread past the edge of `out`
// must still load its part of each tile and reach each barrier; only its store is left out.
// The sum goes a block of terms at a time (see sumBlock), which every engine must match.
template <Layout kLayout, class T>
__global__ void gemmKernel(Matrix<const T> a, Matrix<const T> b, Matrix<T> out, Epilogue<T> epilogue) {
  __shared__ Tile<T> tileA;
  __shared__ Tile<T> tileB;
  const int top = blockIdx.x * kTile;
  const int left = blockIdx.y * kTile;
  const int depth = kLayout == Layout::kAtB ? a.rows : a.cols;

  T sum = 0;
  for (int first = 0; first < depth; first += sumBlock(depth)) {
    const int end = lesser(first + sumBlock(depth), depth);
    T blockSum = 0;
    for (int k = first; k < end; k += kTile) {
      loadTile<kLayout == Layout::kAtB>(tileA, a, top, k);
      loadTile<kLayout == Layout::kABt>(tileB, b, k, left);
      __syncthreads();  // the tiles are whole before anyone reads them
      for (int i = 0; i < kTile; ++i)
        blockSum = exact::fma(tileA[threadIdx.y][i], tileB[i][threadIdx.x], blockSum);
      __syncthreads();  // and everyone has read them before they are overwritten
    }
    sum += blockSum;
  }

  const int row = top + threadIdx.y;
  const int col = left + threadIdx.x;
  if (row < out.rows && col < out.cols) {
    if (epilogue.bias != nullptr) sum += epilogue.bias[col];
    if (epilogue.relu && sum < 0) sum = 0;
    out(row, col) = sum;
  }
}

template <class T>
void gemm(Layout layout, Matrix<const T> a, Matrix<const T> b, Matrix<T> out, Epilogue<T> epilogue) {
  const dim3 grid(ceilDiv(out.rows, kTile), ceilDiv(out.cols, kTile));  // only x may pass 65,535
  const dim3 block(kTile, kTile);
  if (layout == Layout::kAB) LAUNCH(gemmKernel<Layout::kAB>, grid, block, a, b, out, epilogue);
  if (layout == Layout::kAtB) LAUNCH(gemmKernel<Layout::kAtB>, grid, block, a, b, out, epilogue);
  if (layout == Layout::kABt) LAUNCH(gemmKernel<Layout::kABt>, grid, block, a, b, out, epilogue);
}
