// The loops that visit every cell of a table. They are the one part of data/ that is built for speed.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "kept_threads.h"
#include "table.h"

namespace mlp {

// Of a numeric column, over the training rows.
struct Summary {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double sum = 0;
  size_t present = 0;
  size_t zeros = 0;

  void add(double value) {
    if (std::isnan(value)) return;
    low = std::min(low, value);
    high = std::max(high, value);
    sum += value;
    ++present;
    zeros += size_t(value == 0);
  }

  void add(const Summary& other) {
    *this = {std::min(low, other.low), std::max(high, other.high), sum + other.sum, present + other.present,
             zeros + other.zeros};
  }
};

Rows allRows(const Table& table);

// Copies some rows of a caller's dense matrix to `out`, row-major and in their own type.
void copyRows(const TableInMemory& given, size_t first, size_t count, void* out);

// The rows that have a NaN, or a cell beyond its column's bounds. The cells are row-major doubles or floats.
Rows rowsBeyond(const void* cells, bool float64, size_t rows, const ColumnBounds& bounds);

// A caller's dense matrix, row-major. It is borrowed if it lies so already, and else copied.
Cells cellsOf(const TableInMemory& given, int threads);

// A copy in which each NaN is a plain one. A caller's may carry any bits, also those of a word.
std::vector<double> withPlainGaps(const double* numbers, size_t count);

// Whether no cell is NaN, or larger in size than `most`.
bool areAllWithin(const Cells& cells, double most, int threads);

// A column's cells, if each is a whole number from 0 to `bound` - 1; and else nothing.
std::vector<int> wholeNumbersBelow(const Table& table, size_t column, size_t bound);

// True if a look at some of these columns tells all these rows apart, as it does in most large tables.
bool surelyAllDiffer(const Table& table, const Rows& rows, const std::vector<size_t>& columns);

// About `count` of the rows, in order. Each class has an equal part, so that a rare one is seen, and that is
// evenly spaced among its rows. `labels` has one for each row of the table, or none if all are of one class.
Rows sampleOfEachClass(const Rows& rows, const std::vector<int>& labels, size_t count, int threads);

std::vector<Summary> summarize(const Table& table, const Rows& rows);

// The mean of each column of a row-major matrix or, given `centres`, of its squared distance from its centre.
std::vector<double> columnMeans(const Cells& cells, size_t columns, const double* centres, int threads);

}  // namespace mlp
