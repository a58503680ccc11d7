// JSON: the values of json_value.h, and their parser.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "json_value.h"

namespace mlp {

// Recursive descent over RFC 8259. A key that occurs twice is refused.
class Json::Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  Json document() {
    Json result = value(0);
    skipSpace();
    require(at_ == text_.size(), "text after the end");
    return result;
  }

 private:
  static constexpr int kDeepest = 64;

  void require(bool holds, const char* cause) const {
    if (!holds) throw badUsage(format("invalid JSON at byte %zu: %s", at_, cause));
  }

  bool take(std::string_view word) {
    const bool found = text_.substr(at_, word.size()) == word;
    if (found) at_ += word.size();
    return found;
  }

  void skipSpace() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  bool takeToken(std::string_view word) {
    skipSpace();
    return take(word);
  }

  Json value(int depth) {
    require(depth < kDeepest, "nested too deeply");
    if (takeToken("{")) return object(depth);
    if (take("[")) return array(depth);
    if (take("\"")) return string();
    if (take("true")) return true;
    if (take("false")) return false;
    return take("null") ? Json() : number();
  }

  Json array(int depth) {
    Array items;
    while (!takeToken("]")) {
      require(items.empty() || take(","), "expected , or ]");
      items.push_back(value(depth + 1));
    }
    return items;
  }

  Json object(int depth) {
    Object members;
    while (!takeToken("}")) {
      require(members.empty() || take(","), "expected , or }");
      require(takeToken("\""), "expected a key");
      std::string key = string();
      require(takeToken(":"), "expected :");
      members.push_back({std::move(key), value(depth + 1)});
    }
    std::vector<std::string_view> keys;
    keys.reserve(members.size());
    for (const Member& member : members) keys.emplace_back(member.key);
    std::sort(keys.begin(), keys.end());
    require(std::adjacent_find(keys.begin(), keys.end()) == keys.end(), "a key occurs twice");
    return members;
  }

  void digits() {
    const size_t first = at_;
    at_ = std::min(text_.find_first_not_of("0123456789", at_), text_.size());
    require(at_ > first, "expected a value");
  }

  Json number() {
    const size_t first = at_;
    const bool negative = take("-");
    if (!take("0")) digits();
    const size_t wholeEnd = at_;
    if (take(".")) digits();
    if (take("e") || take("E")) {
      if (!take("+")) take("-");
      digits();
    }
    const std::string word(text_.substr(first, at_ - first));
    errno = 0;
    const uint64_t magnitude = std::strtoull(word.c_str() + (negative ? 1 : 0), nullptr, 10);
    Json result;
    if (at_ == wholeEnd && errno == 0) {
      result.value_ = Integer{magnitude, negative && magnitude > 0};
    } else {
      result.value_ = std::strtod(word.c_str(), nullptr);
      require(std::isfinite(result.asNumber()), "a number is too large");
    }
    return result;
  }

  uint32_t codeUnit() {
    const std::string hex(text_.substr(at_, 4));
    require(hex.size() == 4 && hex.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos,
            "expected four hex digits");
    at_ += 4;
    return uint32_t(std::strtoul(hex.c_str(), nullptr, 16));
  }

  uint32_t codePoint() {
    const uint32_t high = codeUnit();
    if (high < 0xD800 || high > 0xDFFF) return high;
    const uint32_t low = high < 0xDC00 && take("\\u") ? codeUnit() : 0;
    require(low >= 0xDC00 && low <= 0xDFFF, "half of a surrogate pair");
    return 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00);
  }

  // After the opening quote.
  std::string string() {
    std::string out;
    while (!take("\"")) {
      require(at_ < text_.size() && uint8_t(text_[at_]) >= 0x20, "a string does not end");
      if (take("\\u")) {
        appendUtf8(out, codePoint());
      } else if (take("\\")) {
        const size_t which = std::string_view("\"\\/bfnrt").find(at_ < text_.size() ? text_[at_++] : ' ');
        require(which != std::string_view::npos, "unknown escape");
        out += "\"\\/\b\f\n\r\t"[which];
      } else {
        out += text_[at_++];
      }
    }
    return out;
  }

  std::string_view text_;
  size_t at_ = 0;
};

inline Json Json::parse(std::string_view text) { return Parser(text).document(); }

}  // namespace mlp
