// JSON values: built, written and parsed. Objects keep their keys in order and numbers survive a round
// trip exactly, so the same value always gives the same bytes.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "error.h"
#include "spelling.h"

namespace mlp {

// Reading a value as what it is not throws an Error. The caller knows the file, and adds its name.
class Json {
 public:
  struct Member;
  using Array = std::vector<Json>;
  using Object = std::vector<Member>;

  Json() = default;  // null
  Json(bool value) : value_(value) {}
  Json(double value) : value_(value) {}
  Json(const char* value) : value_(std::string(value)) {}
  Json(std::string value) : value_(std::move(value)) {}
  Json(Array items) : value_(std::move(items)) {}
  Json(Object members) : value_(std::move(members)) {}
  template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
  Json(T value) : value_(integer(value)) {}
  template <class T>
  Json(const std::vector<T>& items) : value_(Array(items.begin(), items.end())) {}

  // Json::object({{"rows", 3}, {"name", "iris"}}) and Json::array({1, 2}).
  static Json object(Object members);
  static Json object();
  static Json array(Array items = {}) { return items; }

  bool isNull() const { return holds<std::monostate>(); }
  bool isNumber() const { return holds<Integer>() || holds<double>(); }
  bool isString() const { return holds<std::string>(); }
  bool isArray() const { return holds<Array>(); }
  bool isObject() const { return holds<Object>(); }

  bool asBool() const { return get<bool>("true or false"); }
  const std::string& asString() const { return get<std::string>("a string"); }
  const Array& items() const { return get<Array>("a list"); }
  const Object& members() const { return get<Object>("an object"); }

  double asNumber() const {
    const auto* whole = std::get_if<Integer>(&value_);
    if (whole == nullptr) return get<double>("a number");
    return whole->negative ? -double(whole->magnitude) : double(whole->magnitude);
  }

  // What dump() made of a NaN reads back as one.
  double asNumberOrNan() const { return isNull() ? NAN : asNumber(); }

  template <class T = int>
  T asInteger(T least = std::numeric_limits<T>::min(), T most = std::numeric_limits<T>::max()) const {
    const Integer whole = get<Integer>("a whole number");
    const auto value = T(whole.negative ? 0 - whole.magnitude : whole.magnitude);
    const Integer kept = integer(value);
    if (kept.magnitude != whole.magnitude || kept.negative != whole.negative || value < least ||
        value > most) {
      throw mismatch("a number from " + std::to_string(least) + " to " + std::to_string(most));
    }
    return value;
  }

  // A list of strings, doubles or integers.
  template <class T>
  std::vector<T> asList() const {
    std::vector<T> list;
    for (const Json& item : items()) {
      if constexpr (std::is_integral_v<T>) {
        list.push_back(item.asInteger<T>());
      } else if constexpr (std::is_floating_point_v<T>) {
        list.push_back(item.asNumber());
      } else {
        list.push_back(item.asString());
      }
    }
    return list;
  }

  const Json* find(std::string_view key) const;   // null if there is no such member
  const Json& at(std::string_view key) const;     // throws instead
  Json& set(const std::string& key, Json value);  // adds or replaces; returns this object
  void push(Json item) { std::get<Array>(value_).push_back(std::move(item)); }

  // On one line, or with `indent` spaces a level. NaN and infinity become null.
  std::string dump(int indent = 0) const {
    std::string out;
    write(out, indent, 0);
    return out;
  }

  static Json parse(std::string_view text);

 private:
  struct Integer {
    uint64_t magnitude;
    bool negative;
  };
  class Parser;

  template <class T>
  static Integer integer(T value) {
    if constexpr (std::is_signed_v<T>) {
      if (value < 0) return {0 - uint64_t(value), true};
    }
    return {uint64_t(value), false};
  }

  template <class T>
  bool holds() const {
    return std::holds_alternative<T>(value_);
  }

  template <class T>
  const T& get(const char* wanted) const {
    if (!holds<T>()) throw mismatch(wanted);
    return std::get<T>(value_);
  }

  Error mismatch(const std::string& wanted) const {
    return badUsage("expected " + wanted + ", found " + abridged(dump()));
  }

  static void writeString(std::string& out, const std::string& text) {
    out += '"';
    for (const char c : validUtf8(text)) {
      if (c == '"' || c == '\\') out += '\\';
      if (uint8_t(c) >= 0x20) {
        out += c;
      } else {
        out += c == '\n' ? "\\n" : format("\\u%04x", unsigned(c));
      }
    }
    out += '"';
  }

  void write(std::string& out, int indent, int depth) const;

  std::variant<std::monostate, bool, Integer, double, std::string, Array, Object> value_;
};

struct Json::Member {
  std::string key;
  Json value;
};

inline Json Json::object(Object members) { return members; }
inline Json Json::object() { return Object(); }

inline const Json* Json::find(std::string_view key) const {
  for (const Member& member : members()) {
    if (member.key == key) return &member.value;
  }
  return nullptr;
}

inline const Json& Json::at(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) throw badUsage("\"" + std::string(key) + "\" is missing");
  return *value;
}

inline Json& Json::set(const std::string& key, Json value) {
  auto& all = std::get<Object>(value_);
  auto member = std::find_if(all.begin(), all.end(), [&](const Member& each) { return each.key == key; });
  if (member == all.end()) member = all.insert(member, {key, {}});
  member->value = std::move(value);
  return *this;
}

inline void Json::write(std::string& out, int indent, int depth) const {
  if (isString()) return writeString(out, asString());
  if (holds<bool>()) {
    out += asBool() ? "true" : "false";
  } else if (const auto* whole = std::get_if<Integer>(&value_)) {
    out += (whole->negative ? "-" : "") + std::to_string(whole->magnitude);
  } else if (holds<double>() && std::isfinite(asNumber())) {
    const std::string digits = exactDecimal(asNumber());
    out += digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
  } else if (isArray() || isObject()) {
    const size_t count = isArray() ? items().size() : members().size();
    const bool oneLine = indent == 0 || count == 0 || (isArray() && items().front().isNumber());
    out += isArray() ? '[' : '{';
    for (size_t i = 0; i < count; ++i) {
      if (i > 0) out += oneLine && indent > 0 ? ", " : ",";
      if (!oneLine) out += '\n' + std::string(size_t(indent) * (depth + 1), ' ');
      if (isObject()) {
        writeString(out, members()[i].key);
        out += indent > 0 ? ": " : ":";
      }
      (isArray() ? items()[i] : members()[i].value).write(out, indent, depth + 1);
    }
    if (!oneLine) out += '\n' + std::string(size_t(indent) * depth, ' ');
    out += isArray() ? ']' : '}';
  } else {
    out += "null";
  }
}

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
