// Hashes of a table's rows, and a set of them, with which cell_loops.cpp tells rows apart.
#pragma once

#include <cmath>
#include <utility>
#include <vector>

#include "base/random.h"
#include "table.h"

namespace mlp::row_keys {

// A hash of each row's cells in these columns. Equal cells give equal keys, and so do 0 and -0.
template <class CellAt>
void hashRows(const CellAt& cellAt, const size_t* rows, size_t count, const std::vector<size_t>& columns,
              uint64_t* keys) {
  for (size_t at = 0; at < count; ++at) {
    uint64_t key = 0;  // a sum, so that no cell's hash waits for that of the last
    for (const size_t column : columns)
      key += mix(exact::bitCast<uint64_t>(cellAt(rows[at], column) + 0.0) + column);
    keys[at] = key;
  }
}

inline std::vector<uint64_t> keysOf(const Table& table, const size_t* rows, size_t count,
                                    const std::vector<size_t>& columns) {
  std::vector<uint64_t> keys(count);
  const auto hash = [&](const auto& cells) {
    const auto ofArray = [first = cells.data(), stride = table.stride](size_t row, size_t column) {
      const double value = first[row * stride + column];
      return std::isnan(value) ? NAN : value;
    };
    const auto ofTable = [&](size_t row, size_t column) { return table.at(row, column); };
    if constexpr (sizeof cells[0] == 1) {
      hashRows(ofTable, rows, count, columns, keys.data());
    } else {
      hashRows(ofArray, rows, count, columns, keys.data());
    }
  };
  std::visit(hash, table.dense);
  return keys;
}

// A hash table with open addressing, in which 0 marks a free slot.
class KeySet {
 public:
  explicit KeySet(size_t most) {
    size_t slots = 64;
    while (slots < 3 * most) slots *= 2;
    slots_.resize(slots);
  }

  // False if the key is there already, or is 0.
  bool add(uint64_t key) {
    const size_t mask = slots_.size() - 1;
    size_t slot = key & mask;
    while (slots_[slot] != 0 && slots_[slot] != key) slot = (slot + 1) & mask;
    return std::exchange(slots_[slot], key) != key;
  }

 private:
  std::vector<uint64_t> slots_;
};

}  // namespace mlp::row_keys
