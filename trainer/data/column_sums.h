// The sums of a matrix's columns, in the one order that every reduction has. For cell_loops.cpp.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "base/isa.h"
#include "cell_loops.h"

namespace mlp::column_sums {

// Sums are added in the order that docs/numerics.md gives for every reduction: chunks of 4,096 terms, each
// dealt out to 128 lanes that are then added in pairs. The chunks' sums are the terms of another such sum.
constexpr size_t kChunk = 4096;
constexpr size_t kLanes = 128;
constexpr size_t kColumns = 32;  // side by side, so that a column sum reads along rows

template <class Stored>
void sumChunk(const Stored* in, size_t rows, size_t stride, size_t count, const double* centres,
              double* sums) {
  double lanes[kLanes][kColumns] = {};
  runWithFma([&]() MLP_INLINE_LAMBDA {
    for (size_t row = 0; row < rows; ++row, in += stride) {
      double* lane = lanes[row % kLanes];
      if (centres == nullptr) {
        for (size_t i = 0; i < count; ++i) lane[i] += in[i];
        continue;
      }
      double squares[kColumns];
      for (size_t i = 0; i < count; ++i) squares[i] = (in[i] - centres[i]) * (in[i] - centres[i]);
      asm("" : "+m"(squares));  // as in exact::mul: each is rounded before it is added
      for (size_t i = 0; i < count; ++i) lane[i] += squares[i];
    }
  });
  for (size_t distance = 1; distance < std::min(rows, kLanes); distance *= 2) {
    for (size_t lane = 0; lane < kLanes; lane += 2 * distance) {
      for (size_t i = 0; i < count; ++i) lanes[lane][i] += lanes[lane + distance][i];
    }
  }
  std::copy_n(lanes[0], count, sums);
}

template <class Stored>
std::vector<double> sum(const CellArray<Stored>& cells, size_t columns, const double* centres, int threads) {
  const size_t rows = cells.size() / columns;
  const size_t strips = ceilDiv(columns, kColumns);
  std::vector<double> sums(ceilDiv(rows, kChunk) * columns);
  KeptThreads::forEach(cells.size(), threads, ceilDiv(rows, kChunk) * strips, [&](size_t task) {
    const size_t chunk = task / strips;
    const size_t first = task % strips * kColumns;
    sumChunk(&cells[chunk * kChunk * columns + first], std::min(kChunk, rows - chunk * kChunk), columns,
             std::min(kColumns, columns - first), centres == nullptr ? nullptr : centres + first,
             &sums[chunk * columns + first]);
  });
  return rows > kChunk ? sum<double>(std::move(sums), columns, nullptr, threads) : sums;
}

}  // namespace mlp::column_sums
