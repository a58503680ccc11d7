// Tells images and sparse matrices from tables. Standardising an image would blow up its nearly blank
// corners.
#pragma once

#include <algorithm>
#include <vector>

#include "../cell_loops.h"
#include "preprocessing.h"

namespace mlp {

// Of flat rows, from a sample of them.
struct Texture {
  bool binary = true;   // every cell is 0 or 1
  bool smooth = false;  // each column is much like the next, as pixels are: their correlation passes a half

  Texture(const Table& table, const Rows& rows, const std::vector<size_t>& columns,
          const std::vector<Summary>& summaries) {
    constexpr size_t kSampleRows = 256;
    double products = 0;
    double squares = 0;
    for (size_t i = 0; i < rows.size(); i += ceilDiv(rows.size(), kSampleRows)) {
      double previous = 0;
      for (const size_t column : columns) {
        const double value = table.at(rows[i], column);
        if (std::isnan(value)) continue;
        binary = binary && (value == 0 || value == 1);
        const double centred = value - summaries[column].sum / double(summaries[column].present);
        products = exact::fma(centred, previous, products);
        squares = exact::fma(centred, centred, squares);
        previous = centred;
      }
    }
    smooth = 2 * products > squares;
  }
};

inline bool isSquare(size_t count) {
  const auto side = size_t(std::sqrt(double(count)));
  return side * side == count;
}

// An image is an array of matrices, or many columns of which a good share span most of 0 to 255, or of 0
// to 1. Many tables have such columns too, so flat rows must also have an image's texture, or its shape and
// range.
inline Scale chooseScale(const Table& table, const Rows& rows, const std::vector<ColumnRule>& rules,
                         const std::vector<Summary>& summaries) {
  std::vector<size_t> used;
  Summary all;
  for (size_t column = 0; column < rules.size(); ++column) {
    if (rules[column].features() == 0) continue;
    if (rules[column].role != ColumnRule::kNumber || !rules[column].unit.empty()) return Scale::kStandard;
    used.push_back(column);
    all.add(summaries[column].low);
    all.add(summaries[column].high);
  }
  const bool matrices = table.shape.size() > 2;
  const auto spanning = [&](double top) {
    const auto wide = [&](size_t column) { return summaries[column].high - summaries[column].low > top / 2; };
    const auto count = size_t(std::count_if(used.begin(), used.end(), wide));
    return all.high <= top &&
           (matrices ? count > 0 : used.size() >= kFewestPixels && 4 * count >= used.size());
  };
  const Scale scale = all.low >= 0 && spanning(255)  ? Scale::kPixels
                      : all.low >= -1 && spanning(1) ? Scale::kNone
                                                     : Scale::kStandard;
  const bool square = isSquare(used.size()) || (used.size() % 3 == 0 && isSquare(used.size() / 3));
  if (scale == Scale::kStandard || matrices || (scale == Scale::kPixels && square)) return scale;
  const Texture texture(table, rows, used, summaries);
  return texture.smooth && !texture.binary ? scale : Scale::kStandard;
}

// As a matrix from OneHotEncoder or TfidfVectorizer is. Its values decide, and not how they are stored.
inline bool isSparseMatrix(const Table& table, const Rows& rows, const std::vector<Summary>& summaries) {
  constexpr size_t kFewestColumns = 32;
  size_t zeros = 0;
  for (const Summary& summary : summaries) zeros += summary.zeros;
  return table.shape.size() == 2 && table.width() >= kFewestColumns &&
         8 * zeros >= 7 * rows.size() * table.width();
}

// A file's own image shape is used if it has one; a flat row must be a square.
inline void fitTranspose(const Table& table, Preprocessing& fitted) {
  const size_t features = featureCount(fitted.columns);
  const bool shaped = table.shape.size() > 2 && features == table.width();
  if (!shaped && !isSquare(features)) {
    throw badFile(table.source,
                  setting("transpose") + format(" needs images, but %zu features make no square", features));
  }
  const auto side = size_t(std::sqrt(double(features)));
  const size_t first = table.shape.size() == 4 && table.shape[1] == 1 ? 2 : 1;  // after a channel axis of one
  fitted.transposeRows = int(shaped ? table.shape[first] : side);
  fitted.transposeColumns = int(shaped ? table.shape[first + 1] : side);
}

}  // namespace mlp
