// Reads the features of a row that are not zero once scaled, in time that follows their number.
#pragma once

#include <variant>
#include <vector>

#include "dataset.h"

namespace mlp {

class NonzeroReader {
 public:
  explicit NonzeroReader(const Dataset& data) : data_(data) {
    for (int feature = 0; feature < data.features; ++feature) {
      if (data.offsets[feature] != 0) centred_.push_back(feature);
    }
    centred_.push_back(data.features);
  }

  // Calls visit(feature, value) in ascending order. The values are those of Dataset::readRow.
  template <class T, class Visit>
  void read(int row, const Visit& visit) const {
    const auto walk = [&](const auto& stored) {
      using Stored = typename std::decay_t<decltype(stored)>::value_type;
      const auto scale = [&](int feature, Stored cell) {
        const T value = scaledCell<T>(cell, data_.offsets[feature], data_.divisors[feature]);
        if (value != 0) visit(feature, value);
      };
      const int* next = centred_.data();
      data_.forEachStored(stored, row, [&](int feature, Stored cell) {
        while (*next < feature) scale(*next++, 0);
        next += *next == feature;
        scale(feature, cell);
      });
      while (*next < data_.features) scale(*next++, 0);
    };
    std::visit(walk, data_.cells);
  }

 private:
  const Dataset& data_;
  std::vector<int> centred_;  // the features whose zero is scaled to something else, and then their end
};

}  // namespace mlp
