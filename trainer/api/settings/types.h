// The types of settings. Each reads a caller's text, checks it, and stores it in one field of a Request.
#pragma once

#include <climits>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "../requests.h"
#include "../scoring.h"
#include "base/device/flags.h"
#include "base/setting_value.h"

namespace mlp {

// All that the settings can say.
struct Request : TrainRequest {
  std::string init;  // the path of settings.init, which is not read yet
  PredictRequest prediction;
};

struct SettingType {
  const char* placeholder;  // what --help calls the value: empty for a switch, and for a choice
  void (*store)(const SettingType& type, const SettingValue& value, Request& request);
  Bounds bounds{};
  const char* const* choices = nullptr;
  size_t choiceCount = 0;

  // Empty for a switch.
  std::string valueName() const {
    return choiceCount > 0 ? joined({choices, choices + choiceCount}, "|") : placeholder;
  }
};

namespace setting_types {

// The field of a Request, or of one of its parts, that a pointer to a member names.
template <class Part, class Field>
Field& fieldOf(Request& request, Field Part::*member) {
  if constexpr (std::is_same_v<Part, Settings>) {
    return request.settings.*member;
  } else if constexpr (std::is_same_v<Part, DataRequest>) {
    return request.data.*member;
  } else if constexpr (std::is_same_v<Part, Dialect>) {
    return request.data.dialect.*member;
  } else if constexpr (std::is_same_v<Part, DeviceRequest>) {
    return request.device.*member;
  } else if constexpr (std::is_same_v<Part, PredictRequest>) {
    return request.prediction.*member;
  } else {
    return request.*member;
  }
}

template <class Enum>
void storeChoice(Enum& field, size_t place) {
  field = Enum(place);
}

template <class Enum>
void storeChoice(std::optional<Enum>& field, size_t place) {
  field = Enum(place);
}

// Has no value. Naming it sets the field to kValue.
template <auto kField, bool kValue = true>
constexpr SettingType toggle() {
  return {"", [](const SettingType&, const SettingValue&, Request& to) { fieldOf(to, kField) = kValue; }};
}

template <auto kField>
constexpr SettingType text(const char* placeholder) {
  return {placeholder, [](const SettingType&, const SettingValue& value, Request& to) {
            fieldOf(to, kField) = value.text;
          }};
}

template <auto kField, auto kLeast, decltype(kLeast) kMost>
constexpr SettingType whole(const char* placeholder) {
  return {placeholder, [](const SettingType&, const SettingValue& value, Request& to) {
            fieldOf(to, kField) = value.whole(kLeast, kMost);
          }};
}

template <auto kField>
constexpr SettingType number(const char* placeholder, Bounds bounds) {
  const auto store = [](const SettingType& type, const SettingValue& value, Request& to) {
    fieldOf(to, kField) = value.number(type.bounds);
  };
  return {placeholder, store, bounds};
}

// `names` is in the enumeration's order. Only the first `count` can be asked for.
template <auto kField, size_t kCount>
constexpr SettingType choice(const char* const (&names)[kCount], size_t count = kCount) {
  const auto store = [](const SettingType& type, const SettingValue& value, Request& to) {
    storeChoice(fieldOf(to, kField), value.choice(type.choices, type.choiceCount));
  };
  return {"", store, {}, names, count};
}

// For a value with a syntax of its own, which kRead knows.
template <auto kField, auto kRead>
constexpr SettingType readBy(const char* placeholder) {
  return {placeholder, [](const SettingType&, const SettingValue& value, Request& to) {
            fieldOf(to, kField) = kRead(value);
          }};
}

constexpr Bounds kZeroOrMore{0, 1e38, "a number, 0 or more"};
constexpr Bounds kBelowOne{0, 1 - 0x1p-53, "a number from 0 up to, but not including, 1"};
constexpr Bounds kZeroToOne{0, 1, "a number from 0 to 1"};
constexpr Bounds kEpsilons{1e-30, 1e30, "a number from 1e-30 to 1e30"};
constexpr const char* kNoOrYes[] = {"no", "yes"};

constexpr const char* kSolverNames[] = {"sgd", "adamw", "lbfgs", "adam"};

// adam is AdamW without its decay, under scikit-learn's convention.
inline void storeSolver(const SettingType& type, const SettingValue& value, Request& to) {
  const bool adam = value.text == "adam";
  to.settings.optimizer = adam ? Optimizer::kAdamW : Optimizer(value.choice(type.choices, type.choiceCount));
  if (adam) to.settings.convention = Convention::kScikitLearn;
}

// scikit-learn's names serve too.
inline void storeLoss(const SettingType& type, const SettingValue& value, Request& to) {
  constexpr std::pair<const char*, Loss> kOtherNames[] = {{"log_loss", Loss::kCrossEntropy},
                                                          {"squared_error", Loss::kMse},
                                                          {"absolute_error", Loss::kMae},
                                                          {"pinball", Loss::kQuantile}};
  for (const auto& [name, loss] : kOtherNames) {
    if (value.text == name) to.settings.loss = loss;
  }
  if (!to.settings.loss) to.settings.loss = Loss(value.choice(type.choices, type.choiceCount));
}

inline std::vector<double> quantileLevels(const SettingValue& value) {
  std::vector<double> levels;
  for (const std::string& part : splitAt(value.text, ',')) {
    char* end = nullptr;
    const double level = std::strtod(part.c_str(), &end);
    levels.push_back(*end == '\0' ? level : NAN);
  }
  if (!areQuantiles(levels))
    throw value.refusal(
        format("up to %zu rising numbers between 0 and 1, such as 0.1,0.5,0.9", kMostQuantiles));
  return levels;
}

inline std::vector<int> hiddenWidths(const SettingValue& value) {
  std::vector<int> widths;
  if (value.text == "none") return widths;
  for (const std::string& part : splitAt(value.text, '-')) {
    widths.push_back(wholeNumber<int>(part).value_or(0));
    if (widths.back() < 1) throw value.refusal("widths such as 256 or 256-128, or none");
  }
  return widths;
}

inline int batchRows(const SettingValue& value) {
  return value.text == "full" ? INT_MAX : value.whole(1, INT_MAX);
}

inline char delimiter(const SettingValue& value) {
  const std::string& word = value.text;
  const std::string mark = word == "tab" || word == "\\t" ? "\t" : word == "space" ? " " : word;
  if (mark.size() != 1 || !canDelimit(mark[0]))
    throw value.refusal("tab, space, or one character that is no quote, letter or part of a number");
  return mark[0];
}

inline char decimalMark(const SettingValue& value) {
  constexpr const char* kMarks[] = {".", ","};
  return *kMarks[value.choice(kMarks, 2)];
}

}  // namespace setting_types
}  // namespace mlp
