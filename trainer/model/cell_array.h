// The cells of a table or a dataset: a vector of their own, or a caller's array that is read where it lies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

namespace mlp {

template <class T>
class CellArray {
 public:
  using value_type = T;

  CellArray() = default;
  CellArray(std::vector<T> values) : own_(std::move(values)) {}

  // The array must outlast the result and its copies, and not change meanwhile.
  static CellArray borrowing(const T* first, size_t count) {
    CellArray cells;
    cells.borrowed_ = first;
    cells.borrowedCount_ = count;
    return cells;
  }

  const T* data() const { return borrowed_ != nullptr ? borrowed_ : own_.data(); }
  size_t size() const { return borrowed_ != nullptr ? borrowedCount_ : own_.size(); }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size(); }
  const T& operator[](size_t index) const { return borrowed_ != nullptr ? borrowed_[index] : own_[index]; }

  // The only way to change them. Borrowed cells are copied first, so a caller's array is never written to.
  std::vector<T>& writable() {
    if (borrowed_ != nullptr) own_.assign(begin(), end());
    borrowed_ = nullptr;
    return own_;
  }

 private:
  std::vector<T> own_;
  const T* borrowed_ = nullptr;
  size_t borrowedCount_ = 0;
};

using Cells = std::variant<CellArray<uint8_t>, CellArray<float>, CellArray<double>>;

// The least and the greatest cell that each column may have.
struct ColumnBounds {
  std::vector<double> lows, highs;
};

}  // namespace mlp
