// An n-dimensional array from a binary file, and the decoding that IDX and .npy share.
#pragma once

#include <cmath>
#include <cstring>
#include <string>
#include <variant>
#include <vector>

#include "base/half.h"
#include "../../model/dataset.h"
#include "input.h"

namespace mlp {

struct Array {
  std::string source;              // the file, for messages
  std::vector<size_t> shape;       // rows first
  Cells cells;                     // row-major, in the narrowest type that holds the file's type
  std::vector<std::string> texts;  // instead of the cells, in an array of strings
  SparseIndex sparse{};            // of a sparse matrix, whose cells are its entries

  size_t rows() const { return shape.front(); }
  size_t width() const {
    size_t product = 1;
    for (size_t axis = 1; axis < shape.size(); ++axis) product *= shape[axis];
    return product;
  }
  double at(size_t index) const {
    return std::visit([&](const auto& stored) { return double(stored[index]); }, cells);
  }
};

// Such as "6000 x 28 x 28".
inline std::string shapeText(const std::vector<size_t>& shape) {
  std::string text;
  for (const size_t extent : shape) text += (text.empty() ? "" : " x ") + std::to_string(extent);
  return text;
}

// Refuses features and labels that do not belong together.
inline void checkPair(const std::string& features, const std::vector<size_t>& featureShape,
                      const std::string& labels, const std::vector<size_t>& labelShape) {
  if (labelShape.size() >= 3 && featureShape.size() >= 3) {
    throw badFile(labels, "holds images (" + shapeText(labelShape) + "), not labels");
  }
  if (labelShape.size() >= 3 || (featureShape.size() == 1 && labelShape.size() == 2 && labelShape[1] > 8)) {
    throw badFile(features, "holds labels (" + shapeText(featureShape) + ") and " + labels +
                                " holds images (" + shapeText(labelShape) + "): the two are swapped");
  }
  if (featureShape[0] != labelShape[0]) {
    throw badFile(labels, format("has %zu labels, but %s has %zu rows; they must come from the same set",
                                 labelShape[0], features.c_str(), featureShape[0]));
  }
}

struct ElementType {
  enum Kind : uint8_t { kUnsigned, kSigned, kFloat } kind;
  size_t size;
  bool bigEndian;
};

inline uint64_t decodeUnsigned(const char* bytes, size_t size, bool bigEndian) {
  uint64_t value = 0;
  for (size_t i = 0; i < size; ++i) value = value << 8 | uint8_t(bytes[bigEndian ? i : size - 1 - i]);
  return value;
}

// NumPy's longdouble as x86 stores it: 64 bits of mantissa, then sign and exponent, then padding.
inline double decodeExtended(const char* bytes, bool bigEndian) {
  const uint64_t mantissa = decodeUnsigned(bytes + (bigEndian ? 8 : 0), 8, bigEndian);
  const uint64_t top = decodeUnsigned(bytes + (bigEndian ? 6 : 8), 2, bigEndian);
  const int exponent = int(top & 0x7FFF);
  double size = std::ldexp(double(mantissa), exponent - 16383 - 63);
  if (exponent == 0x7FFF) size = mantissa << 1 == 0 ? HUGE_VAL : NAN;
  return top >> 15 != 0 ? -size : size;
}

template <size_t kSize>
MLP_INLINE double decodeElement(const char* bytes, ElementType type) {
  if constexpr (kSize == 16) {
    return decodeExtended(bytes, type.bigEndian);
  } else {
    const uint64_t bits =
        type.bigEndian ? decodeUnsigned(bytes, kSize, true) : decodeUnsigned(bytes, kSize, false);
    constexpr size_t kSpare = 64 - 8 * kSize;
    if (type.kind == ElementType::kUnsigned) return double(bits);
    if (type.kind == ElementType::kSigned) return double(int64_t(bits << kSpare) >> kSpare);
    if (kSize == 2) return toFloat(Half{uint16_t(bits)});
    return kSize == 4 ? double(exact::bitCast<float>(uint32_t(bits))) : exact::bitCast<double>(bits);
  }
}

// Refuses a shape that is empty or past the limits, and returns its number of elements.
inline size_t checkedCount(const Input& input, const std::vector<size_t>& shape, size_t elementSize) {
  const auto tooLarge = [&](const std::string& limit) {
    return input.error("its header claims " + shapeText(shape) + " values, past the limit of " + limit +
                       "; if it is not really that large, it is damaged");
  };
  if (shape.empty() || shape.size() > limits::kDimensions) {
    throw input.error(format("has %zu dimensions; 1 to %zu can be read", shape.size(), limits::kDimensions));
  }
  if (shape[0] > limits::kRows) throw tooLarge(format("%zu rows", limits::kRows));
  size_t width = 1;
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    width *= std::min(shape[axis], limits::kColumns + 1);
    if (width > limits::kColumns) throw tooLarge(format("%zu columns", limits::kColumns));
  }
  if (shape[0] * width == 0) throw input.error("holds no data: its shape is " + shapeText(shape));
  if (shape[0] * width > limits::kBytes / elementSize) throw tooLarge(format("%zu GB", limits::kBytes >> 30));
  return shape[0] * width;
}

// Hands the rest of the input to `consume` in blocks of whole elements. It must be exactly the array.
inline void readElements(Input& input, const std::vector<size_t>& shape, size_t elementSize,
                         const std::function<void(std::string_view)>& consume) {
  const size_t promised = checkedCount(input, shape, elementSize) * elementSize;
  std::string block(std::min(promised, roundUp(size_t(1) << 16, elementSize)), '\0');
  for (size_t done = 0; done < promised;) {
    const size_t wanted = std::min(block.size(), promised - done);
    const size_t got = input.read(block.data(), wanted);
    done += got;
    if (got < wanted) {
      throw input.error(
          format("is truncated: its header promises %s values in %zu bytes, but only %zu follow; "
                 "download or copy it again",
                 shapeText(shape).c_str(), promised, done));
    }
    consume({block.data(), got});
  }
  if (input.peek(kNpyMagic.size()) == kNpyMagic)
    throw input.error("holds several arrays, one after another; give each a file, or use numpy.savez");
  if (!input.peek(1).empty()) {
    throw input.error(
        format("is damaged: it goes on after the %s values (%zu bytes) that its header promises",
               shapeText(shape).c_str(), promised));
  }
}

template <class Stored, size_t kSize>
Cells readCellsAs(Input& input, const std::vector<size_t>& shape, ElementType type) {
  // The header may lie, so memory is taken only as fast as the data arrives.
  const size_t count = checkedCount(input, shape, std::max(kSize, sizeof(Stored)));
  std::vector<Stored> cells;
  cells.reserve(std::min(count, std::max(input.knownSize() / kSize, (size_t(64) << 20) / sizeof(Stored))));
  readElements(input, shape, kSize, [&](std::string_view block) {
    const size_t had = cells.size();
    const size_t more = block.size() / kSize;
    if (had + more > cells.capacity()) cells.reserve(std::min(count, 4 * (had + more)));
    cells.resize(had + more);
    if constexpr (std::is_same_v<Stored, uint8_t>) {
      std::memcpy(&cells[had], block.data(), more);
    } else {
      for (size_t i = 0; i < more; ++i)
        cells[had + i] = Stored(decodeElement<kSize>(&block[i * kSize], type));
    }
  });
  return cells;
}

inline Cells readCells(Input& input, const std::vector<size_t>& shape, ElementType type) {
  if (type.size == 1 && type.kind == ElementType::kUnsigned)
    return readCellsAs<uint8_t, 1>(input, shape, type);
  if (type.size == 1) return readCellsAs<float, 1>(input, shape, type);
  if (type.size == 2) return readCellsAs<float, 2>(input, shape, type);
  if (type.size == 4 && type.kind == ElementType::kFloat) return readCellsAs<float, 4>(input, shape, type);
  if (type.size == 4) return readCellsAs<double, 4>(input, shape, type);
  if (type.size == 8) return readCellsAs<double, 8>(input, shape, type);
  return readCellsAs<double, 16>(input, shape, type);
}

}  // namespace mlp
