// Bytes into UTF-8, by the C library's iconv.
#pragma once

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/spelling.h"

namespace mlp {

constexpr const char* kUsualEncoding = "WINDOWS-1252";  // of text that is not UTF-8

inline bool isUtf8(std::string_view text) {
  size_t length = 1;
  for (size_t at = 0; at < text.size() && length > 0; at += length) length = utf8Length(text, at);
  return length > 0;
}

// The kind of UTF-16 that a file's byte order mark or its zeros show; else empty.
inline std::string utf16Of(std::string_view bytes) {
  const size_t pairs = std::min<size_t>(bytes.size(), 512) / 2;
  size_t zeros[2] = {0, 0};
  for (size_t at = 0; at < 2 * pairs; ++at) zeros[at % 2] += size_t(bytes[at] == 0);
  if (bytes.substr(0, 2) == "\xFF\xFE") return "UTF-16LE";
  if (bytes.substr(0, 2) == "\xFE\xFF" || zeros[0] > pairs / 2) return "UTF-16BE";
  return zeros[1] > pairs / 2 ? "UTF-16LE" : "";
}

struct Decoded {
  std::string text;
  std::optional<size_t> firstBad;  // where in `text` the bytes first meant nothing in the encoding
};

// Such a byte stands for the character of its own number, as Windows has it for the five gaps in 1252.
inline Decoded toUtf8(std::string_view bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1)
    throw badUsage("the encoding " + abridged(encoding) + " is not known here; `iconv -l` has the names");
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  const size_t unit = encoding.rfind("UTF-16", 0) == 0 ? 2 : 1;
  Decoded decoded;
  char* in = const_cast<char*>(bytes.data());
  for (size_t left = bytes.size(); true;) {
    char block[4096];
    char* out = block;
    size_t room = sizeof block;
    const bool ending = left == 0;  // some encodings hold a letter back, in case an accent follows
    const bool bad =
        iconv(opened, ending ? nullptr : &in, &left, &out, &room) == size_t(-1) && errno != E2BIG;
    decoded.text.append(block, out);
    if (ending) return decoded;
    if (!bad) continue;
    if (!decoded.firstBad) decoded.firstBad = decoded.text.size();
    if (left >= unit) appendUtf8(decoded.text, unit == 1 ? uint8_t(*in) : 0xFFFD);
    in += std::min(unit, left);
    left -= std::min(unit, left);
  }
}

}  // namespace mlp
