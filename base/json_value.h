// JSON values, and how they are written. Objects keep their keys in order and numbers survive a round
// trip exactly, so the same value always gives the same bytes. json.h adds the parser.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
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
    const std::string valid = validUtf8(text);
    for (size_t at = 0; at < valid.size();) {
      const std::string_view character = std::string_view(valid).substr(at, utf8Length(valid, at));
      if (character == "\"" || character == "\\") out += '\\';
      if (isControl(character)) {  // whose last byte is its code point
        out += character == "\n" ? "\\n" : format("\\u%04x", unsigned(uint8_t(character.back())));
      } else {
        out += character;
      }
      at += character.size();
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

}  // namespace mlp
