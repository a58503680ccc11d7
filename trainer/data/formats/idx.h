// The IDX format of MNIST and its relatives: two zero bytes, the element type, the number of
// dimensions, a 32-bit size for each, and the elements. Everything is big-endian.
#pragma once

#include "array.h"

namespace mlp {

inline ElementType idxElementType(const Input& input, uint8_t code) {
  switch (code) {
    case 0x08:
      return {ElementType::kUnsigned, 1, true};
    case 0x09:
      return {ElementType::kSigned, 1, true};
    case 0x0B:
      return {ElementType::kSigned, 2, true};
    case 0x0C:
      return {ElementType::kSigned, 4, true};
    case 0x0D:
      return {ElementType::kFloat, 4, true};
    case 0x0E:
      return {ElementType::kFloat, 8, true};
    default:
      throw input.error(format("is damaged: 0x%02X is not an IDX element type", code));
  }
}

inline Array readIdx(Input& input) {
  const auto nextWord = [&] {
    const std::string word = input.take(4);
    if (word.size() < 4) throw input.error("is truncated inside its IDX header; download or copy it again");
    return decodeUnsigned(word.data(), 4, true);
  };
  const uint64_t magic = nextWord();
  if (magic >> 16 != 0) throw input.error("is not an IDX file: it does not start with two zero bytes");
  const ElementType type = idxElementType(input, uint8_t(magic >> 8));
  Array array;
  array.source = input.name();
  for (size_t axis = 0; axis < (magic & 0xFF); ++axis) array.shape.push_back(nextWord());
  array.cells = readCells(input, array.shape, type);
  return array;
}

}  // namespace mlp
