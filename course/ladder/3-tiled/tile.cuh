// A tile in shared memory, which the threads of a block copy together.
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
  static constexpr int kEach = kHeight * kWidth / kThreads;
  struct Part {
    float values[kEach];
  };

  // Entries past the matrix's edge are zeros, which add nothing.
  static __device__ Part fetch(Matrix<const float> matrix, int top, int left) {
    Part part{};
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int place = i * kThreads + threadIdx.x;
      const int row = (kTransposed ? left : top) + place / kWidth;
      const int col = (kTransposed ? top : left) + place % kWidth;
      part.values[i] = matrix.contains(row, col) ? matrix(row, col) : 0;
    }
    return part;
  }

  __device__ void store(const Part& part) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int place = i * kThreads + threadIdx.x;
      values[place / kWidth][place % kWidth] = part.values[i];
    }
  }
};
