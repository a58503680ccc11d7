// What a caller of the library has set, by the names of api/settings/table.h.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "../api/settings/table.h"
#include "base/nearest.h"

namespace mlp {

// Such as max_iter=0 or loss='mse'. A setting that only the command has keeps its flag.
inline std::string asParameter(std::string_view key, std::string_view value) {
  if (key == "validation-data") return "X_val";
  for (const Setting& row : kSettings) {
    if (row.key != key || row.parameter.empty()) continue;
    const char* quote = wholeNumber<int>(value.substr(0, 1)) ? "" : "'";
    std::string words(row.parameter);
    return value.empty() ? words : words.append("=").append(quote).append(value).append(quote);
  }
  return asFlag(key, value);
}

class LibrarySettings {
 public:
  bool byParameter = false;  // Python's names, rather than the flags'

  SettingSpeller speller() const { return byParameter ? asParameter : asFlag; }

  // `value` is null for a switch.
  void set(const std::string& name, const char* value) {
    const Setting& row = named(name);
    const bool isSwitch = row.type.valueName().empty();
    if (isSwitch && value != nullptr) throw badUsage(setting(row.key) + " takes no value");
    if (!isSwitch && (value == nullptr || *value == '\0'))
      throw badUsage(setting(row.key) + " needs a value: " + row.type.valueName());
    values_[&row] = {std::string(row.key), isSwitch ? "" : value};
  }

  Request request() const {
    return readSettings([&](const Setting& row) {
      const auto found = values_.find(&row);
      return found != values_.end() ? std::optional(found->second) : std::nullopt;
    });
  }

 private:
  const Setting& named(std::string name) const {
    if (!byParameter) std::replace(name.begin(), name.end(), '_', '-');
    std::vector<std::string> names;
    for (const Setting& row : kSettings) {
      if (row.parameter.empty()) continue;
      if (names.emplace_back(byParameter ? row.parameter : row.key) == name) return row;
    }
    const auto spelt = [&](const std::string& word) { return byParameter ? word : asFlag(word); };
    throw badUsage(spelt(abridged(name)) + " is not a setting of the library. Did you mean " +
                   spelt(nearest(name, names)) + "?");
  }

  std::map<const Setting*, SettingValue> values_;
};

}  // namespace mlp
