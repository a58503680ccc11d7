// NumPy's .npy format: a magic string, a version, a Python dictionary that gives the element type,
// the order and the shape, and then the elements.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "../cells/encoding.h"
#include "array.h"

namespace mlp {
namespace npy {

struct Header {
  char kind = 0;  // NumPy's letter: b, u, i, f, U or S
  size_t size = 0;
  bool bigEndian = false;
  bool fortranOrder = false;
  std::vector<size_t> shape;
};

inline Error damaged(const Input& input, const std::string& what) {
  return input.error("is damaged: its .npy header " + what + "; save it again with numpy.save");
}

// The dictionary from the value of `key` on.
inline std::string_view valueOf(const Input& input, std::string_view dictionary, const std::string& key) {
  const size_t at = dictionary.find('\'' + key + '\'');
  std::string_view rest = at == std::string_view::npos ? "" : trimmed(dictionary.substr(at + key.size() + 2));
  if (!dropPrefix(rest, ":")) throw damaged(input, "has no " + key);
  return trimmed(rest);
}

// A number too large for any limit stops growing.
inline size_t takeCount(std::string_view& text) {
  size_t count = 0;
  for (; !text.empty() && isDigit(text[0]); text.remove_prefix(1)) {
    count = std::min(count * 10 + size_t(text[0] - '0'), size_t(1) << 59);
  }
  return count;
}

inline void readElementType(const Input& input, std::string_view text, Header& header) {
  if (startsWith(text, "[")) {
    throw input.error("holds a structured array; save a plain numeric one, or save the table as CSV");
  }
  if (!dropPrefix(text, "'")) throw damaged(input, "has no element type");
  const std::string_view whole = text = text.substr(0, text.find('\''));
  header.bigEndian = dropPrefix(text, ">");
  if (text.find_first_of("<|=") == 0) text.remove_prefix(1);
  if (startsWith(text, "O")) {
    throw input.error(
        "holds an object array, which is a Python pickle; save it with .astype(float) or .astype(str)");
  }
  header.kind = text.empty() ? '\0' : text[0];
  text.remove_prefix(size_t(!text.empty()));
  header.size = takeCount(text) * (header.kind == 'U' ? 4 : 1);
  const bool isText =
      (header.kind == 'U' || header.kind == 'S') && header.size > 0 && header.size <= limits::kCellBytes;
  if (!isText && !isOneOf(whole.substr(whole.find_first_of("<>|=") == 0 ? 1 : 0),
                          {"b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "f16"})) {
    throw input.error("holds elements of type " + inQuotes(whole) +
                      ", which are not real numbers or text; "
                      "save it with .astype(float)");
  }
}

inline Header readHeader(Input& input) {
  const auto take = [&](size_t count) {
    std::string bytes = input.take(count);
    if (bytes.size() < count)
      throw input.error("is truncated inside its .npy header; download or copy it again");
    return bytes;
  };
  const std::string opening = take(8);
  if (!startsWith(opening, kNpyMagic)) throw input.error("is not a .npy file");
  if (opening[6] < 1 || opening[6] > 3)
    throw damaged(input, format("has the unknown version %d", opening[6]));
  const std::string lengthBytes = take(opening[6] == 1 ? 2 : 4);
  const size_t length = decodeUnsigned(lengthBytes.data(), lengthBytes.size(), false);
  if (length > limits::kHeaderBytes) {
    throw damaged(input, format("claims %zu bytes, past the limit of %zu", length, limits::kHeaderBytes));
  }
  std::string dictionary = take(length);
  std::replace(dictionary.begin(), dictionary.end(), '"', '\'');

  Header header;
  readElementType(input, valueOf(input, dictionary, "descr"), header);
  header.fortranOrder = startsWith(valueOf(input, dictionary, "fortran_order"), "True");
  std::string_view shape = valueOf(input, dictionary, "shape");
  if (!dropPrefix(shape, "(")) throw damaged(input, "has no shape");
  while (!startsWith(shape = trimmed(shape), ")")) {
    if (shape.empty() || !isDigit(shape[0])) throw damaged(input, "has a shape that is not whole numbers");
    header.shape.push_back(takeCount(shape));
    dropPrefix(shape, "L");  // Python 2
    dropPrefix(shape = trimmed(shape), ",");
  }
  return header;
}

inline std::vector<std::string> readTexts(Input& input, const Header& header) {
  checkedCount(input, header.shape, sizeof(std::string));
  const size_t unit = header.kind == 'U' ? 4 : 1;
  std::vector<std::string> texts;
  readElements(input, header.shape, header.size, [&](std::string_view block) {
    for (; !block.empty(); block.remove_prefix(header.size)) {
      std::string text(block.substr(0, unit == 1 ? header.size : 0));
      for (size_t at = 0; unit == 4 && at < header.size; at += unit) {
        const uint64_t code = decodeUnsigned(&block[at], unit, header.bigEndian);
        appendUtf8(text, code > 0x10FFFF ? 0xFFFD : uint32_t(code));
      }
      Decoded decoded = unit == 4 || isUtf8(text) ? Decoded{text, true} : toUtf8(text, kUsualEncoding);
      if (!decoded.whole)
        throw input.error(
            "holds bytes that are neither UTF-8 nor Windows-1252; save them as Unicode strings");
      texts.push_back(cleanCell(decoded.text));
    }
  });
  return texts;
}

// In Fortran order the first index runs fastest.
template <class T>
void toRowMajor(std::vector<T>& elements, const std::vector<size_t>& shape) {
  std::vector<size_t> starts{0};  // where each element of the first row is stored
  size_t step = shape[0];
  for (size_t axis = 1; axis < shape.size(); step *= shape[axis++]) {
    std::vector<size_t> longer;
    for (const size_t start : starts) {
      for (size_t i = 0; i < shape[axis]; ++i) longer.push_back(start + i * step);
    }
    starts = std::move(longer);
  }
  std::vector<T> ordered;
  ordered.reserve(elements.size());
  for (size_t row = 0; row < shape[0] && !elements.empty(); ++row) {
    for (const size_t start : starts) ordered.push_back(std::move(elements[start + row]));
  }
  elements = std::move(ordered);
}

}  // namespace npy

inline Array readNpy(Input& input) {
  const npy::Header header = npy::readHeader(input);
  Array array{input.name(), header.shape, {}, {}};
  if (header.kind == 'U' || header.kind == 'S') {
    array.texts = npy::readTexts(input, header);
  } else {
    const auto kind = header.kind == 'f'   ? ElementType::kFloat
                      : header.kind == 'i' ? ElementType::kSigned
                                           : ElementType::kUnsigned;
    array.cells = readCells(input, header.shape, {kind, header.size, header.bigEndian});
  }
  if (header.fortranOrder) {
    npy::toRowMajor(array.texts, array.shape);
    std::visit([&](auto& cells) { npy::toRowMajor(cells.writable(), array.shape); }, array.cells);
  }
  return array;
}

}  // namespace mlp
