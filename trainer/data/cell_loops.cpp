// The loops that visit every cell of a table.
#include "cell_loops.h"

#include <limits>

#include "base/isa.h"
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

namespace matrix_loops {

template <class Cell>
void copyRows(const TableInMemory& given, size_t first, size_t count, Cell* out) {
  const Cell* in = static_cast<const Cell*>(given.matrix) + ptrdiff_t(first) * given.rowStride;
  const auto rows = ptrdiff_t(count), width = ptrdiff_t(given.width);
  if (given.columnStride == 1 && given.rowStride == width) return void(std::copy_n(in, rows * width, out));
  for (ptrdiff_t row = 0; row < rows; ++row) {
    for (ptrdiff_t column = 0; column < width; ++column)
      *out++ = in[row * given.rowStride + column * given.columnStride];
  }
}

// Short rows are taken several at a time, as one long row that fills the CPU's vectors.
template <class Cell>
Extremes extremesOf(const Cell* cells, size_t rows, size_t width) {
  constexpr Cell kInfinity = std::numeric_limits<Cell>::infinity();
  const size_t span = width * (width < 128 && rows > 64 ? 16 : 1), count = rows * width;
  std::vector<Cell> lows(span, kInfinity), highs(span, -kInfinity), zeros(span);
  runWithFma([&]()
                 MLP_INLINE_LAMBDA {
                   Cell *__restrict__ low = lows.data(), *__restrict__ high = highs.data(), *__restrict__ zero = zeros.data();
                   for (size_t at = 0; at < count; at += span) {
                     for (size_t i = 0, end = std::min(span, count - at); i < end; ++i) {
                       const Cell cell = cells[at + i];
                       low[i] = lesser(low[i], cell);
                       high[i] = greater(high[i], cell);
                       zero[i] *= cell;  // becomes NaN for good, unless the cell is finite
                     }
                   }
                 });
  Extremes found{std::vector(width, HUGE_VAL), std::vector(width, -HUGE_VAL)};
  for (size_t i = 0; i < span; ++i) {
    found.lows[i % width] = std::min<double>(found.lows[i % width], zeros[i] == 0 ? lows[i] : -kInfinity);
    found.highs[i % width] = std::max<double>(found.highs[i % width], zeros[i] == 0 ? highs[i] : kInfinity);
  }
  return found;
}

template <class Cell>
Rows rowsBeyond(const Cell* cells, size_t rows, const Extremes& bounds) {
  const size_t width = bounds.lows.size();
  Rows found;
  for (size_t row = 0; row < rows; ++row, cells += width) {
    int beyond = 0;
    for (size_t i = 0; i < width; ++i)
      beyond += int(cells[i] < bounds.lows[i]) + int(cells[i] > bounds.highs[i]);
    if (beyond > 0) found.push_back(row);
  }
  return found;
}

}  // namespace matrix_loops

void copyRows(const TableInMemory& given, size_t first, size_t count, void* out) {
  given.float64 ? matrix_loops::copyRows(given, first, count, static_cast<double*>(out))
                : matrix_loops::copyRows(given, first, count, static_cast<float*>(out));
}

Extremes extremesOf(const void* cells, bool float64, size_t rows, size_t width) {
  return float64 ? matrix_loops::extremesOf(static_cast<const double*>(cells), rows, width)
                 : matrix_loops::extremesOf(static_cast<const float*>(cells), rows, width);
}

Rows rowsBeyond(const void* cells, bool float64, size_t rows, const Extremes& bounds) {
  return float64 ? matrix_loops::rowsBeyond(static_cast<const double*>(cells), rows, bounds)
                 : matrix_loops::rowsBeyond(static_cast<const float*>(cells), rows, bounds);
}

Cells copyMatrix(const TableInMemory& given) {
  const size_t count = given.rows * given.width;
  Cells cells = given.float64 ? Cells(std::vector<double>(count)) : Cells(std::vector<float>(count));
  std::visit([&](auto& stored) { copyRows(given, 0, given.rows, stored.data()); }, cells);
  return cells;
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
