// The loops that visit every cell of a table.
#include "cell_loops.h"

#include <atomic>
#include <memory>

#include "base/isa.h"
#include "column_sums.h"
#include "row_keys.h"

namespace mlp {

Rows allRows(const Table& table) {
  Rows rows = largeVector<size_t>(table.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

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
  if (given.isRowMajor()) return void(std::copy_n(in, rows * width, out));
  for (ptrdiff_t row = 0; row < rows; ++row) {
    for (ptrdiff_t column = 0; column < width; ++column)
      *out++ = in[row * given.rowStride + column * given.columnStride];
  }
}

template <class Cell>
Rows rowsBeyond(const Cell* cells, size_t rows, const ColumnBounds& bounds) {
  const size_t width = bounds.lows.size();
  const double *lows = bounds.lows.data(), *highs = bounds.highs.data();
  Rows found;
  runWithFma([&]() MLP_INLINE_LAMBDA {
    for (size_t row = 0; row < rows; ++row) {
      const Cell* own = cells + row * width;
      size_t held = 0;  // of the row's bounds
      for (size_t i = 0; i < width; ++i) held += size_t(own[i] >= lows[i]) + size_t(own[i] <= highs[i]);
      if (held < 2 * width) found.push_back(row);
    }
  });
  return found;
}

}  // namespace matrix_loops

void copyRows(const TableInMemory& given, size_t first, size_t count, void* out) {
  given.float64 ? matrix_loops::copyRows(given, first, count, static_cast<double*>(out))
                : matrix_loops::copyRows(given, first, count, static_cast<float*>(out));
}

Rows rowsBeyond(const void* cells, bool float64, size_t rows, const ColumnBounds& bounds) {
  return float64 ? matrix_loops::rowsBeyond(static_cast<const double*>(cells), rows, bounds)
                 : matrix_loops::rowsBeyond(static_cast<const float*>(cells), rows, bounds);
}

Cells cellsOf(const TableInMemory& given, int threads) {
  const size_t count = given.rows * given.width;
  if (given.isRowMajor()) {
    return given.float64
               ? Cells(CellArray<double>::borrowing(static_cast<const double*>(given.matrix), count))
               : Cells(CellArray<float>::borrowing(static_cast<const float*>(given.matrix), count));
  }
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

std::vector<double> withPlainGaps(const double* numbers, size_t count) {
  std::vector<double> cells;
  reserveLarge(cells, count);
  for (size_t first = 0; first < count; first += 2048) {  // which stay in the cache for their second pass
    cells.insert(cells.end(), numbers + first, numbers + std::min(first + 2048, count));
    for (size_t at = first; at < cells.size(); ++at) cells[at] = std::isnan(cells[at]) ? NAN : cells[at];
  }
  return cells;
}

bool areAllWithin(const Cells& cells, double most, int threads) {
  std::atomic<size_t> within{0};
  const auto check = [&](const auto& stored) {
    using Real = decltype(stored[0] + 0.0F);
    const Real bound = Real(most) <= most ? Real(most) : std::nextafter(Real(most), Real(0));
    forEachChunk(stored.size(), 1 << 16, 1, threads, [&](size_t first, size_t end) {
      runWithFma([&]() MLP_INLINE_LAMBDA {
        const auto isWithin = [bound](Real cell) { return std::fabs(cell) <= bound; };
        within += std::count_if(stored.begin() + first, stored.begin() + end, isWithin);
      });
    });
    return within == stored.size();
  };
  return std::visit(check, cells);
}

std::vector<int> wholeNumbersBelow(const Table& table, size_t column, size_t bound) {
  std::vector<int> numbers = largeVector<int>(table.rows);
  std::atomic<bool> all{true};
  forEachChunk(table.rows, 1 << 16, 1, table.threads, [&](size_t first, size_t end) {
    for (size_t row = first; row < end && all.load(std::memory_order_relaxed); ++row) {
      const double value = table.at(row, column);
      numbers[row] = value >= 0 && value < double(bound) ? int(value) : 0;
      if (numbers[row] != value) all = false;
    }
  });
  if (!all) return {};
  return numbers;
}

// A radix partition: each chunk of rows sorts its keys into parts by their top bits. Equal keys fall in the
// same part, and one part's keys from all the chunks make a hash table that fits in a core's cache.
bool surelyAllDiffer(const Table& table, const Rows& rows, const std::vector<size_t>& columns) {
  constexpr size_t kLooked = 12;
  constexpr size_t kChunkRows = 1 << 13;
  if (table.sparse.isUsed()) return false;
  std::vector<size_t> looked;
  for (size_t i = 0; i < columns.size(); i += ceilDiv(columns.size(), kLooked)) looked.push_back(columns[i]);
  const size_t parts = std::min<size_t>(ceilDiv(rows.size(), kChunkRows), 256);
  const auto partOf = [parts](uint64_t key) { return (key >> 32) * parts >> 32; };
  const std::unique_ptr<uint64_t[]> sorted = largeUnsetArray<uint64_t>(rows.size());
  std::vector<std::vector<size_t>> chunks(ceilDiv(rows.size(), kChunkRows));  // where each part starts there
  KeptThreads::forEach(rows.size() * kLooked, table.threads, chunks.size(), [&](size_t index) {
    const size_t first = index * kChunkRows;
    const std::vector<uint64_t> keys =
        row_keys::keysOf(table, &rows[first], std::min(kChunkRows, rows.size() - first), looked);
    std::vector<size_t> starts(parts + 1);
    starts[0] = first;
    for (const uint64_t key : keys) ++starts[partOf(key)];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const uint64_t key : keys) sorted[--starts[partOf(key)]] = key;
    chunks[index] = std::move(starts);
  });
  std::atomic<bool> differ{true};
  KeptThreads::forEach(rows.size() * kLooked, table.threads, parts, [&](size_t part) {
    if (!differ) return;
    size_t count = 0;
    for (const std::vector<size_t>& starts : chunks) count += starts[part + 1] - starts[part];
    row_keys::KeySet seen(count);
    for (const std::vector<size_t>& starts : chunks) {
      for (size_t at = starts[part]; at < starts[part + 1]; ++at) {
        if (!seen.add(sorted[at])) return void(differ = false);
      }
    }
  });
  return differ;
}

// Each row earns its class a credit of `each`, and is taken when that reaches the size of the class. A chunk
// of rows can work out the credit that it starts with from the counts of the chunks before it.
Rows sampleOfEachClass(const Rows& rows, const std::vector<int>& labels, size_t count, int threads) {
  int last = 0;
  for (const int label : labels) last = greater(last, label);
  const size_t classes = last + 1;
  const size_t each = std::max(count / classes, size_t(10));
  const auto classOf = [&](size_t at) { return labels.empty() ? 0 : labels[rows[at]]; };
  const size_t cells = 2 * rows.size(), chunks = threadsForCells(cells, threads);
  const auto startOf = [&](size_t chunk) { return rows.size() * chunk / chunks; };
  std::vector<std::vector<size_t>> before(chunks);  // for each chunk and class
  KeptThreads::forEach(cells, threads, chunks, [&](size_t chunk) {
    std::vector<size_t> counts(classes);
    for (size_t at = startOf(chunk), end = startOf(chunk + 1); at < end; ++at) ++counts[classOf(at)];
    before[chunk] = std::move(counts);
  });
  std::vector<size_t> sizes(classes);
  for (std::vector<size_t>& counts : before) {
    for (size_t i = 0; i < classes; ++i) sizes[i] += std::exchange(counts[i], sizes[i]);
  }
  std::vector<Rows> taken(chunks);
  KeptThreads::forEach(cells, threads, chunks, [&](size_t chunk) {
    std::vector<size_t> credit(classes);
    for (size_t i = 0; i < classes; ++i) credit[i] = sizes[i] > 0 ? before[chunk][i] * each % sizes[i] : 0;
    for (size_t at = startOf(chunk), end = startOf(chunk + 1); at < end; ++at) {
      const int label = classOf(at);
      if ((credit[label] += each) < sizes[label]) continue;
      credit[label] -= sizes[label];
      taken[chunk].push_back(rows[at]);
    }
  });
  Rows sample;
  for (const Rows& some : taken) sample.insert(sample.end(), some.begin(), some.end());
  return sample;
}

// The summaries of some neighbouring columns, side by side in the CPU's vectors.
template <class Cell, size_t kWidth>
struct StripSummary {
  using Bits = typename exact::Format<Cell>::Bits;
  Cell lows[kWidth], highs[kWidth];
  int present[kWidth] = {}, zeros[kWidth] = {};
  double sums[kWidth] = {};

  StripSummary() {
    std::fill_n(lows, kWidth, Cell(HUGE_VAL));
    std::fill_n(highs, kWidth, Cell(-HUGE_VAL));
  }

  MLP_INLINE void add(const Cell* __restrict__ cells) __restrict__ {
    MLP_NO_UNROLL_HOST
    for (size_t i = 0; i < kWidth; ++i) {
      const Cell cell = cells[i];
      lows[i] = lesser(lows[i], cell);  // a NaN changes neither
      highs[i] = greater(highs[i], cell);
      const Bits keep = -Bits(cell == cell);  // a mask, since g++ would make a branch of a choice
      sums[i] += exact::bitCast<Cell>(exact::bitCast<Bits>(cell) & keep);
      present[i] += int(cell == cell);
      zeros[i] += int(cell == 0);
    }
  }
};

// Of some rows of an array. The last strip may overlap the one before it, so that it too is whole.
template <size_t kWidth, class Cell>
std::vector<Summary> summarizeArray(const Cell* cells, size_t width, const size_t* rows, size_t count) {
  std::vector<StripSummary<Cell, kWidth>> strips(ceilDiv(width, kWidth));
  const auto startOf = [&](size_t strip) { return std::min(strip * kWidth, width - kWidth); };
  runWithFma([&]() MLP_INLINE_LAMBDA {
    for (size_t at = 0; at < count; ++at) {
      for (size_t strip = 0; strip < strips.size(); ++strip)
        strips[strip].add(cells + rows[at] * width + startOf(strip));
    }
  });
  std::vector<Summary> summaries;
  for (size_t column = 0; column < width; ++column) {
    const auto& strip = strips[column / kWidth];
    const size_t i = column - startOf(column / kWidth);
    summaries.push_back(
        {strip.lows[i], strip.highs[i], strip.sums[i], size_t(strip.present[i]), size_t(strip.zeros[i])});
  }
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
    KeptThreads::forEach(rows.size() * width, table.threads, width, [&](size_t column) {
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
        return width >= 8 ? summarizeArray<8>(cells.data(), width, &rows[first], end - first)
                          : summarizeArray<1>(cells.data(), width, &rows[first], end - first);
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
