// A tile in shared memory, which the threads of a block copy together, four values at a time.
#pragma once

// A piece of an operand, laid out as it is in global memory: kRows x kCols, or else the transpose.
template <bool kTransposed, int kRows, int kCols, int kThreads>
struct alignas(16) Tile {
  static constexpr int kHeight = kTransposed ? kCols : kRows;
  static constexpr int kWidth = kTransposed ? kRows : kCols;

  // Rows of 32 words would all start in one bank. Four more words move each along, and keep it aligned, so
  // that the compiler can read four values at once.
  float values[kHeight][kWidth % 32 == 0 ? kWidth + 4 : kWidth];

  __device__ float operator()(int row, int col) const { return values[row][col]; }

  // A thread's part of the copy. It is fetched whole before any is stored, so that its loads travel together.
  static constexpr int kEach = kHeight * kWidth / (4 * kThreads);
  struct Part {
    float4 values[kEach];
  };

  // A float4 must lie at a multiple of 16 bytes. Where the rows do not allow that, the four come one by one.
  static __device__ Part fetch(Matrix<const float> matrix, int top, int left) {
    const bool aligned = matrix.cols % 4 == 0 && reinterpret_cast<uintptr_t>(matrix.data) % 16 == 0;
    return aligned ? fetchFours<true>(matrix, top, left) : fetchFours<false>(matrix, top, left);
  }

  // Entries past the matrix's edge are zeros, which add nothing.
  template <bool kAligned>
  static __device__ Part fetchFours(Matrix<const float> matrix, int top, int left) {
    Part part;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int place = 4 * (i * kThreads + threadIdx.x);
      const int row = (kTransposed ? left : top) + place / kWidth;
      const int col = (kTransposed ? top : left) + place % kWidth;
      const auto one = [=](int j) { return matrix.contains(row, col + j) ? matrix(row, col + j) : 0; };
      part.values[i] = kAligned ? make_float4(0, 0, 0, 0) : make_float4(one(0), one(1), one(2), one(3));
      if (kAligned && matrix.contains(row, col))
        part.values[i] = *reinterpret_cast<const float4*>(&matrix(row, col));
    }
    return part;
  }

  __device__ void store(const Part& part) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int place = 4 * (i * kThreads + threadIdx.x);
      *reinterpret_cast<float4*>(&values[place / kWidth][place % kWidth]) = part.values[i];
    }
  }
};
