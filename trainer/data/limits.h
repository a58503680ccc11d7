// How much the readers accept. Each limit is checked before the memory is taken; docs/data.md lists them.
#pragma once

#include <cstddef>

namespace mlp::limits {

constexpr size_t kRows = 100'000'000;
constexpr size_t kEmptyRows = 1'000'000;          // to answer, unless the other rows are more
constexpr size_t kColumns = 1'000'000;            // of a file, and features after encoding
constexpr size_t kBytes = size_t(16) << 30;       // of a file after inflating, and of its cells in memory
constexpr size_t kEntries = 1'000'000'000;        // of a sparse matrix
constexpr size_t kCellBytes = size_t(1) << 20;    // of one cell of a table
constexpr size_t kHeaderBytes = size_t(1) << 16;  // of a .npy header
constexpr size_t kDimensions = 8;
constexpr size_t kClasses = 10'000;
constexpr double kLargestValue = 3.4e38;  // what float32 holds
constexpr size_t kCategories = 256;       // features that one text column becomes

// Compressed data may grow to kFreeInflation + kInflationRatio times its size. Real data sets stay
// under 50 to 1; deflate reaches 1,000 to 1, and more when nested.
constexpr size_t kFreeInflation = size_t(32) << 20;
constexpr size_t kInflationRatio = 200;
constexpr int kGzipLayers = 4;

}  // namespace mlp::limits
