// Matrix multiplication in shared-memory tiles.

constexpr int kTile = 16;

// Shared memory has 32 banks, and a warp is two rows of the block. Stored along the tile's rows, it covers
// each bank once, and padding would spoil that. Stored down the columns, it needs two spare words in each
// row.
constexpr int kPaddedTile = kTile + 2;

// This thread's entry of the 16 x 16 that start at (top, left) of `matrix`, or of its transpose.
//
// Neighbouring threads read neighbouring addresses in both layouts: it is the store to shared memory that
// transposes. Entries past the edge are zeros, which add nothing.
template <bool kTransposed, class T>
__device__ T fetch(Matrix<const T> matrix, int top, int left) {
  const int row = (kTransposed ? left : top) + threadIdx.y;
  const int col = (kTransposed ? top : left) + threadIdx.x;
  return row < matrix.rows && col < matrix.cols ? matrix(row, col) : T(0);
}

// out = epilogue(a b), with either operand transposed.
//
// A block owns a 16 x 16 tile of `out`, and a thread one entry of it. A thread past the edge of `out`
// must still load its part of each tile and reach each barrier; only its store is left out.
// Each entry is fetched a turn early, so that its slow trip from global memory overlaps the arithmetic.
// The sum goes a block of terms at a time (see segmentLength), which every engine must match.
template <Layout kLayout, class T>
__global__ void gemmKernel(Matrix<const T> a, Matrix<const T> b, Matrix<T> out, Epilogue<T> epilogue) {
  constexpr bool kAt = kLayout == Layout::kAtB;
  constexpr bool kBt = kLayout == Layout::kABt;
  __shared__ T tileA[kTile][kAt ? kPaddedTile : kTile];
  __shared__ T tileB[kTile][kBt ? kPaddedTile : kTile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int top = blockIdx.x * kTile;
  const int left = blockIdx.y * kTile;
  const int depth = kAt ? a.rows : a.cols;

  T nextA = fetch<kAt>(a, top, 0);
  T nextB = fetch<kBt>(b, 0, left);
  T sum = 0;
  for (int first = 0; first < depth; first += segmentLength(depth)) {
    const int end = lesser(first + segmentLength(depth), depth);
    T blockSum = 0;
    for (int k = first; k < end; k += kTile) {
      (kAt ? tileA[x][y] : tileA[y][x]) = nextA;
      (kBt ? tileB[x][y] : tileB[y][x]) = nextB;
      __syncthreads();  // the tiles are whole before anyone reads them
      nextA = fetch<kAt>(a, top, k + kTile);
      nextB = fetch<kBt>(b, k + kTile, left);
      for (int i = 0; i < kTile; ++i) blockSum = exact::fma(tileA[y][i], tileB[i][x], blockSum);
      __syncthreads();  // and everyone has read them before they are overwritten
    }
    sum += blockSum;
  }

  const int row = top + y;
  const int col = left + x;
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
