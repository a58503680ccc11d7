// The safetensors container: the header's length in 8 bytes, a JSON header, then the tensors' bytes,
// little-endian and row-major, with no gaps.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/half.h"
#include "base/json.h"

namespace mlp {

struct StoredTensor {
  std::vector<int> shape;
  std::vector<double> values;
};

struct Safetensors {
  std::map<std::string, StoredTensor> tensors;
  Json metadata = Json::object();  // every value is a string
};

namespace safetensors {

constexpr size_t kLengthBytes = 8;
constexpr size_t kLongestHeader = 100'000'000;  // the format's own limit

template <class T>
T readAs(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void append(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

struct ElementType {
  std::string_view name;
  size_t bytes;
  double (*read)(const char*);
};

inline const ElementType& elementType(const std::string& name) {
  static const ElementType kTypes[] = {
      {"F64", 8, [](const char* at) { return readAs<double>(at); }},
      {"F32", 4, [](const char* at) { return double(readAs<float>(at)); }},
      {"I64", 8, [](const char* at) { return double(readAs<int64_t>(at)); }},  // a BatchNorm's counter
      {"F16", 2, [](const char* at) { return double(toFloat(readAs<Half>(at))); }},
      {"BF16", 2,
       [](const char* at) { return double(exact::bitCast<float>(uint32_t(readAs<uint16_t>(at)) << 16)); }},
  };
  for (const ElementType& type : kTypes) {
    if (type.name == name) return type;
  }
  throw badUsage("its type is " + abridged(name) + "; only F64, F32, F16 and BF16 are read");
}

inline StoredTensor readTensor(const Json& entry, std::string_view bytes) {
  const ElementType& type = elementType(entry.at("dtype").asString());
  StoredTensor tensor{entry.at("shape").asList<int>(), {}};
  double wanted = double(type.bytes);  // a double cannot wrap round
  for (const int extent : tensor.shape) wanted *= extent < 0 ? NAN : double(extent);
  if (wanted != double(bytes.size())) {
    throw badUsage(format("its shape %s does not fit its %zu bytes",
                          abridged(entry.at("shape").dump()).c_str(), bytes.size()));
  }
  tensor.values.resize(bytes.size() / type.bytes);
  for (size_t i = 0; i < tensor.values.size(); ++i) tensor.values[i] = type.read(&bytes[i * type.bytes]);
  return tensor;
}

// A parsed value takes 40 bytes, however short its text. So that memory stays in proportion to the file, the
// header may hold a million values. JSON inside its metadata may hold one more for each 8 bytes, since a
// model's own numbers are longer than that.
constexpr size_t kMostValues = 1'000'000;

inline void checkValueCount(std::string_view json, size_t limit) {
  size_t values = 0;
  bool inString = false;
  for (size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '"') inString = !inString;
    values += size_t(!inString && (json[at] == ',' || json[at] == '[' || json[at] == '{'));
    at += size_t(json[at] == '\\');
  }
  if (values > limit)
    throw badUsage(format("its header holds %zu values, past the limit of %zu", values, limit));
}

inline const std::string& checkedMetadata(const Json& value) {
  checkValueCount(value.asString(), kMostValues + value.asString().size() / 8);
  return value.asString();
}

inline std::string_view headerOf(std::string_view file) {
  const auto startsWith = [&](std::string_view start) { return file.substr(0, start.size()) == start; };
  if (file.empty()) throw badUsage("is empty");
  if (file.size() <= kLengthBytes || file[kLengthBytes] != '{') {
    if (startsWith("version https://git-lfs"))
      throw badUsage("is a git-lfs pointer; fetch the file with git lfs pull");
    if (startsWith("PK") || startsWith("\x80")) {
      throw badUsage(
          "is a zip archive or a pickle, such as torch.save writes; use safetensors.torch.save_file");
    }
    throw badUsage("is not a safetensors file");
  }
  const auto length = readAs<uint64_t>(file.data());
  if (length > kLongestHeader) throw badUsage("is not a safetensors file: its header would pass 100 MB");
  if (length > file.size() - kLengthBytes) {
    throw badUsage(format("is cut short: it has %zu bytes, and its header alone needs %zu", file.size(),
                          size_t(length) + kLengthBytes));
  }
  checkValueCount(file.substr(kLengthBytes, length), kMostValues);
  return file.substr(kLengthBytes, length);
}

}  // namespace safetensors

// Errors give the cause; the caller adds the file's name.
inline Safetensors parseSafetensors(std::string_view file) {
  const std::string_view text = safetensors::headerOf(file);
  const std::string_view data = file.substr(safetensors::kLengthBytes + text.size());
  const Json header = Json::parse(text);
  Safetensors parsed;
  std::vector<std::pair<std::vector<size_t>, const Json::Member*>> spans;
  for (const Json::Member& member : header.members()) {
    if (member.key != "__metadata__") {
      spans.emplace_back(member.value.at("data_offsets").asList<size_t>(), &member);
    } else if (member.value.isObject()) {
      parsed.metadata = member.value;
    }
  }
  std::sort(spans.begin(), spans.end());
  size_t end = 0;
  for (const auto& [span, member] : spans) {
    const std::string name = "tensor " + abridged(member->key);
    if (span.size() != 2 || span[0] != end || span[1] < end)
      throw badUsage(name + " does not start where the one before it ends");
    end = span[1];
    if (end > data.size()) {
      throw badUsage(format("is cut short: %s ends at byte %zu of the data, which has %zu", name.c_str(), end,
                            data.size()));
    }
    try {
      parsed.tensors[member->key] =
          safetensors::readTensor(member->value, data.substr(span[0], end - span[0]));
    } catch (const Error& error) {
      throw badUsage(name + ": " + error.what());
    }
  }
  if (end != data.size()) throw badUsage(format("has %zu bytes after its last tensor", data.size() - end));
  return parsed;
}

// Every tensor as F64 if `wide`, else as F32.
inline std::string safetensorsBytes(const Safetensors& content, bool wide) {
  Json::Object header{{"__metadata__", content.metadata}};
  size_t end = 0;
  for (const auto& [name, tensor] : content.tensors) {
    const size_t start = std::exchange(end, end + tensor.values.size() * (wide ? 8 : 4));
    header.push_back({name, Json::object({{"dtype", wide ? "F64" : "F32"},
                                          {"shape", tensor.shape},
                                          {"data_offsets", Json::array({start, end})}})});
  }
  std::string text = Json(std::move(header)).dump();
  text.resize(roundUp(text.size(), 8), ' ');  // so that the data is aligned
  if (text.size() > safetensors::kLongestHeader)
    throw badUsage("the model's description passes safetensors' limit of 100 MB");
  std::string file;
  file.reserve(safetensors::kLengthBytes + text.size() + end);
  safetensors::append(file, uint64_t(text.size()));
  file += text;
  for (const auto& named : content.tensors) {
    for (const double value : named.second.values) {
      wide ? safetensors::append(file, value) : safetensors::append(file, float(value));
    }
  }
  return file;
}

}  // namespace mlp
