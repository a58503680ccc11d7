// The loops that visit every cell of a table.
#include "cell_loops.h"

#include <atomic>
#include <limits>

#include "base/isa.h"
#include "base/random.h"
#include "base/threads.h"

namespace mlp {

int threadsForCells(size_t cells, int threads) {
  return int(std::clamp<size_t>(cells >> 18, 1, threads > 0 ? threads : availableCores()));
}

// Calls work(first, end) for pieces of 0 .. count - 1, where each number stands for `width` cells.
template <class Work>
void forEachChunk(size_t count, size_t each, size_t width, int threads, const Work& work) {
  forEachInOrder(threadsForCells(count * width, threads), ceilDiv(count, each),
                 [&](size_t chunk) { work(chunk * each, std::min(count, (chunk + 1) * each)); });
}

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
  forEachInOrder(threadsForCells(cells.size(), threads), ceilDiv(rows, kChunk) * strips, [&](size_t task) {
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

Cells copyMatrix(const TableInMemory& given, int threads) {
  const size_t count = given.rows * given.width;
  const auto copy = [&](auto cells) -> Cells {
    // A vector is cleared by one thread, so the threads first bring in its pages.
    reserveLarge(cells, count);
    forEachChunk(count, kHugePage / sizeof cells[0], 1, threads, [&](size_t first, size_t end) {
      for (size_t at = first; at < end; at += 4096 / sizeof cells[0]) cells.data()[at] = 0;
    });
    cells.resize(count);
    forEachChunk(given.rows, ceilDiv(size_t(1) << 16, given.width), given.width, threads,
                 [&](size_t first, size_t end) {
                   matrix_loops::copyRows(given, first, end - first, &cells[first * given.width]);
                 });
    return cells;
  };
  return given.float64 ? copy(std::vector<double>()) : copy(std::vector<float>());
}

bool areAllWithin(const Cells& cells, double most, int threads) {
  std::atomic<size_t> within{0};
  const auto check = [&](const auto& stored) {
    forEachChunk(stored.size(), 1 << 16, 1, threads, [&](size_t first, size_t end) {
      runWithFma([&]() MLP_INLINE_LAMBDA {
        size_t own = 0;
        for (size_t at = first; at < end; ++at) own += size_t(std::fabs(double(stored[at])) <= most);
        within += own;
      });
    });
    return within == stored.size();
  };
  return std::visit(check, cells);
}

// The rows' keys are parted by their top bits, so that each thread has a hash table of its own, within its
// cache.
bool surelyAllDiffer(const Table& table, const Rows& rows, const std::vector<size_t>& columns) {
  constexpr size_t kLooked = 12;
  if (table.sparse.isUsed()) return false;
  std::vector<uint64_t> keys = largeVector<uint64_t>(rows.size());
  forEachChunk(rows.size(), 1 << 12, kLooked, table.threads, [&](size_t first, size_t end) {
    for (size_t i = 0; i < columns.size(); i += ceilDiv(columns.size(), kLooked)) {
      for (size_t at = first; at < end; ++at)
        keys[at] = mix(keys[at] + exact::bitCast<uint64_t>(table.at(rows[at], columns[i]) + 0.0));  // -0 is 0
    }
  });
  const auto parts = size_t(threadsForCells(rows.size() * kLooked, table.threads));
  std::atomic<bool> differ{true};
  forEachInOrder(int(parts), parts, [&](size_t part) {
    size_t slots = 64;
    while (slots < 2 * rows.size() / parts) slots *= 2;
    std::vector<uint64_t> seen = largeVector<uint64_t>(slots);  // 0 where a slot is free
    size_t taken = 0;
    for (size_t at = 0; at < keys.size() && differ.load(std::memory_order_relaxed); ++at) {
      if ((keys[at] >> 32) * parts >> 32 != part) continue;
      size_t slot = keys[at] & (slots - 1);
      while (seen[slot] != 0 && seen[slot] != keys[at]) slot = (slot + 1) & (slots - 1);
      if (seen[slot] == keys[at] || ++taken == slots) differ = false;
      seen[slot] = keys[at];
    }
  });
  return differ;
}

// The summaries of some rows of an array, with its columns side by side in the CPU's vectors.
template <class Cell>
std::vector<Summary> summarizeArray(const Cell* cells, size_t width, const size_t* rows, size_t count) {
  std::vector<double> lows(width, HUGE_VAL), highs(width, -HUGE_VAL), sums(width), present(width),
      zeros(width);
  runWithFma([&]() MLP_INLINE_LAMBDA {
    for (size_t at = 0; at < count; ++at) {
      const Cell* row = cells + rows[at] * width;
      for (size_t i = 0; i < width; ++i) lows[i] = lesser<double>(lows[i], row[i]);  // a NaN changes neither
      for (size_t i = 0; i < width; ++i) highs[i] = greater<double>(highs[i], row[i]);
      for (size_t i = 0; i < width; ++i) sums[i] += row[i] == row[i] ? row[i] : Cell(0);
      for (size_t i = 0; i < width; ++i) present[i] += row[i] == row[i] ? Cell(1) : Cell(0);
      for (size_t i = 0; i < width; ++i) zeros[i] += row[i] == 0 ? Cell(1) : Cell(0);
    }
  });
  std::vector<Summary> summaries;
  for (size_t i = 0; i < width; ++i)
    summaries.push_back({lows[i], highs[i], sums[i], size_t(present[i]), size_t(zeros[i])});
  return summaries;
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
    forEachInOrder(threadsForCells(rows.size() * width, table.threads), width, [&](size_t column) {
      if (table.columns[column].wide.empty()) {
        summaries[column] = {double(lows[column]), double(highs[column]), double(sums[column]), rows.size(),
                             zeros[column]};
      } else {
        Summary summary;
        for (const size_t row : rows) summary.add(table.at(row, column));
        summaries[column] = summary;
      }
    });
  } else {
    constexpr size_t kChunkRows = 1 << 14;
    std::vector<std::vector<Summary>> chunks(ceilDiv(rows.size(), kChunkRows));
    forEachChunk(rows.size(), kChunkRows, width, table.threads, [&](size_t first, size_t end) {
      const auto of = [&](const auto& cells) {
        return summarizeArray(cells.data(), width, &rows[first], end - first);
      };
      chunks[first / kChunkRows] =
          table.dense.index() == 1 ? of(std::get<1>(table.dense)) : of(std::get<2>(table.dense));
    });
    for (const std::vector<Summary>& chunk : chunks) {
      for (size_t column = 0; column < width; ++column) summaries[column].add(chunk[column]);
    }
  }
  return summaries;
}

}  // namespace mlp
