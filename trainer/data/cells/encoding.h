// Bytes into UTF-8, by the C library's iconv.
#pragma once

#include <iconv.h>

#include <cerrno>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "base/spelling.h"

namespace mlp {

constexpr const char* kUsualEncoding = "WINDOWS-1252";  // of text that is not UTF-8

inline bool isUtf8(std::string_view text) {
  size_t length = 1;
  for (size_t at = 0; at < text.size() && length > 0; at += length) {
    uint64_t eight = 0x80;
    if (at + sizeof eight <= text.size()) std::memcpy(&eight, &text[at], sizeof eight);
    length = (eight & 0x8080808080808080) == 0 ? sizeof eight : utf8Length(text, at);  // ASCII goes faster
  }
  return length > 0;
}

// The encoding that a byte order mark names; empty if there is none.
inline std::string markedEncoding(std::string_view bytes) {
  if (bytes.substr(0, 2) == "\xFF\xFE") return "UTF-16LE";
  if (bytes.substr(0, 2) == "\xFE\xFF") return "UTF-16BE";
  return bytes.substr(0, 3) == "\xEF\xBB\xBF" ? "UTF-8" : "";
}

struct Decoded {
  std::string text;
  bool whole;  // or else `text` stops at the first byte that means nothing in the encoding
};

inline Decoded toUtf8(std::string_view bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1)
    throw badUsage("the encoding " + abridged(encoding) + " is not known here; `iconv -l` has the names");
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  char* in = const_cast<char*>(bytes.data());
  for (size_t left = bytes.size(); true;) {
    char block[4096];
    char* out = block;
    size_t room = sizeof block;
    const bool ending = left == 0;  // some encodings hold a letter back, in case an accent follows
    const bool bad =
        iconv(opened, ending ? nullptr : &in, &left, &out, &room) == size_t(-1) && errno != E2BIG;
    text.append(block, out);
    if (ending || bad) return {std::move(text), !bad};
  }
}

}  // namespace mlp
