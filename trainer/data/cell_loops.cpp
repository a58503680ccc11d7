// The loops that visit every cell of a table.
#include "cell_loops.h"

#include "base/threads.h"

namespace mlp {
namespace column_sums {

// Sums are added in the order that docs/numerics.md gives for every reduction: chunks of 4,096 terms, each
// dealt out to 128 lanes that are then added in pairs. The chunks' sums are the terms of another such sum.
constexpr size_t kChunk = 4096;
constexpr size_t kLanes = 128;
constexpr size_t kColumns = 32;  // side by side, so that a column sum reads along rows

template <class Stored>
void sumChunk(const Stored* in, size_t rows, size_t stride, size_t count, const double* centres,
              double* sums) {
  double lanes[kLanes][kColumns] = {};
  for (size_t row = 0; row < rows; ++row, in += stride) {
    double* lane = lanes[row % kLanes];
    for (size_t i = 0; i < count; ++i)
      lane[i] += centres == nullptr ? in[i] : exact::mul(in[i] - centres[i], in[i] - centres[i]);
  }
  for (size_t distance = 1; distance < std::min(rows, kLanes); distance *= 2) {
    for (size_t lane = 0; lane < kLanes; lane += 2 * distance) {
      for (size_t i = 0; i < count; ++i) lanes[lane][i] += lanes[lane + distance][i];
    }
  }
  std::copy_n(lanes[0], count, sums);
}

template <class Stored>
std::vector<double> sum(const std::vector<Stored>& cells, size_t columns, const double* centres,
                        int threads) {
  const size_t rows = cells.size() / columns;
  const size_t strips = ceilDiv(columns, kColumns);
  std::vector<double> sums(ceilDiv(rows, kChunk) * columns);
  forEachInOrder(cells.size() >> 16 > 0 ? threads : 1, ceilDiv(rows, kChunk) * strips, [&](size_t task) {
    const size_t chunk = task / strips;
    const size_t first = task % strips * kColumns;
    sumChunk(&cells[chunk * kChunk * columns + first], std::min(kChunk, rows - chunk * kChunk), columns,
             std::min(kColumns, columns - first), centres == nullptr ? nullptr : centres + first,
             &sums[chunk * columns + first]);
  });
  return rows > kChunk ? sum(sums, columns, nullptr, threads) : sums;
}

}  // namespace column_sums

std::vector<double> columnMeans(const Cells& cells, size_t columns, const double* centres, int threads) {
  return std::visit(
      [&](const auto& stored) {
        const size_t rows = stored.size() / columns;
        std::vector<double> means = column_sums::sum(stored, columns, centres, threads);
        for (double& mean : means) mean *= 1.0 / double(rows);
        return means;
      },
      cells);
}

Cells copyMatrix(const TableInMemory& given) {
  const auto copy = [&](const auto* first) -> Cells {
    std::vector<std::decay_t<decltype(*first)>> cells(given.rows * given.width);
    for (ptrdiff_t row = 0, at = 0; row < ptrdiff_t(given.rows); ++row) {
      for (ptrdiff_t column = 0; column < ptrdiff_t(given.width); ++column)
        cells[at++] = first[row * given.rowStride + column * given.columnStride];
    }
    return cells;
  };
  return given.float64 ? copy(static_cast<const double*>(given.matrix))
                       : copy(static_cast<const float*>(given.matrix));
}

// Goes along the rows of `dense`, since going down each of its columns would miss the cache at every cell.
std::vector<Summary> summarize(const Table& table, const Rows& rows) {
  const size_t width = table.width();
  std::vector<Summary> summaries(width);
  if (table.sparse.isUsed()) {
    std::vector<size_t> zeros(width, rows.size());
    for (const size_t row : rows) {
      table.forEachNonzero(row, [&](size_t column, double value) {
        summaries[column].add(value);
        --zeros[column];
      });
    }
    for (size_t column = 0; column < width; ++column) {
      if (zeros[column] == 0) continue;
      summaries[column].add(0);
      summaries[column].present += zeros[column] - 1;
      summaries[column].zeros = zeros[column];
    }
  } else if (const auto* bytes = std::get_if<0>(&table.dense)) {
    std::vector<uint8_t> lows(width, 255);
    std::vector<uint8_t> highs(width, 0);
    std::vector<uint64_t> sums(width, 0);
    std::vector<uint32_t> zeros(width, 0);
    for (const size_t row : rows) {
      const uint8_t* in = &(*bytes)[row * table.stride];
      const auto lower = [](uint8_t a, uint8_t b) { return a < b ? a : b; };
      const auto higher = [](uint8_t a, uint8_t b) { return a < b ? b : a; };
      std::transform(lows.begin(), lows.end(), in, lows.begin(), lower);
      std::transform(highs.begin(), highs.end(), in, highs.begin(), higher);
      std::transform(sums.begin(), sums.end(), in, sums.begin(), std::plus<>());
      const auto counted = [](uint32_t count, uint8_t cell) { return count + uint32_t(cell == 0); };
      std::transform(zeros.begin(), zeros.end(), in, zeros.begin(), counted);
    }
    for (size_t column = 0; column < width; ++column) {
      if (table.columns[column].wide.empty()) {
        summaries[column] = {double(lows[column]), double(highs[column]), double(sums[column]), rows.size(),
                             zeros[column]};
      } else {
        Summary summary;
        for (const size_t row : rows) summary.add(table.at(row, column));
        summaries[column] = summary;
      }
    }
  } else {
    for (const size_t row : rows) {
      for (size_t column = 0; column < width; ++column) summaries[column].add(table.at(row, column));
    }
  }
  return summaries;
}

}  // namespace mlp
