// A model's preprocessing as the JSON that docs/formats.md describes.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/json.h"
#include "../data/limits.h"
#include "../data/preprocess/preprocessing.h"

namespace mlp {
namespace stored {

constexpr const char* kRoles[] = {"number", "date", "category", "target", "ignored", "boolean"};

inline void require(bool holds, const char* fault) {
  if (!holds) throw badUsage(std::string("its preprocessing ") + fault);
}

template <class Choice, size_t kCount>
Choice choiceFrom(const Json& json, const char* const (&names)[kCount]) {
  const auto* found = std::find(names, names + kCount, json.asString());
  if (found == names + kCount)
    throw badUsage("its preprocessing has the unknown word " + abridged(json.dump()));
  return Choice(found - names);
}

inline bool flagFrom(const Json& object, const char* key) {
  return object.find(key) != nullptr && object.at(key).asBool();
}

// A list whose numbers are all the same is stored as that one number.
inline Json listToJson(const std::vector<double>& list) {
  const bool same = !list.empty() && std::count(list.begin(), list.end(), list[0]) == ptrdiff_t(list.size());
  return same ? Json(list[0]) : Json(list);
}

inline std::vector<double> listFrom(const Json& json, size_t count) {
  auto list = json.isNumber() ? std::vector<double>(count, json.asNumber()) : json.asList<double>();
  require(list.size() == count, "has a list of the wrong length");
  for (const double value : list) require(std::isfinite(value), "has a number that is not finite");
  return list;
}

inline Json scalingToJson(const Scaling& scaling) {
  return Json::object({{"offsets", listToJson(scaling.offsets)}, {"divisors", listToJson(scaling.divisors)}});
}

inline Scaling scalingFrom(const Json& json, size_t count) {
  Scaling scaling{listFrom(json.at("offsets"), count), listFrom(json.at("divisors"), count)};
  for (const double divisor : scaling.divisors) require(divisor > 0, "has a divisor that is not positive");
  return scaling;
}

inline Json ruleToJson(const ColumnRule& rule, bool hasUnits) {
  Json json = Json::object();
  if (!rule.name.empty()) json.set("name", rule.name);
  json.set("role", kRoles[rule.role]);
  if (!rule.unit.empty()) json.set("unit", rule.unit);
  if (rule.unitIsOptional) json.set("unit_is_optional", true);
  if (rule.inWords) json.set("in_words", true);
  if (rule.fill != 0) json.set("fill", rule.fill);
  if (rule.marksMissing) json.set("marks_missing", true);
  if (rule.textIsMissing) json.set("text_is_missing", true);
  if (rule.otherDecimalMark) json.set("other_decimal_mark", true);
  if (rule.dayFirst) json.set("day_first", *rule.dayFirst);
  if (rule.least > -HUGE_VAL) json.set("least", rule.least);
  if (rule.most < HUGE_VAL) json.set("most", rule.most);
  Json::Array cycles;
  for (const Cycle cycle : rule.cycles) cycles.emplace_back(kCycles[int(cycle)]);
  if (!cycles.empty()) json.set("cycles", std::move(cycles));
  if (hasUnits && !rule.cycles.empty() && rule.zone != Zone::kUtc) json.set("zone", kZones[int(rule.zone)]);
  if (rule.role == ColumnRule::kCategory) json.set("categories", rule.categories);
  if (rule.ramps)
    json.set("centre", rule.ramps->centre).set("spread", rule.ramps->spread).set("knots", rule.ramps->knots);
  if (rule.lookup.width > 0)
    json.set("lookup_keys", rule.lookup.keys).set("lookup_values", rule.lookup.values);
  return json;
}

inline ColumnRule ruleFrom(const Json& json) {
  ColumnRule rule;
  if (const Json* name = json.find("name")) rule.name = name->asString();
  rule.role = choiceFrom<ColumnRule::Role>(json.at("role"), kRoles);
  if (const Json* fill = json.find("fill")) rule.fill = listFrom(*fill, 1)[0];
  require(std::fabs(rule.fill) <= limits::kLargestValue, "has a fill value that is too large");
  rule.marksMissing = flagFrom(json, "marks_missing");
  rule.textIsMissing = flagFrom(json, "text_is_missing");
  rule.otherDecimalMark = flagFrom(json, "other_decimal_mark");
  if (const Json* dayFirst = json.find("day_first")) rule.dayFirst = dayFirst->asBool();
  if (const Json* unit = json.find("unit")) rule.unit = unit->asString();
  rule.unitIsOptional = flagFrom(json, "unit_is_optional");
  rule.inWords = flagFrom(json, "in_words");
  if (const Json* least = json.find("least")) rule.least = least->asNumber();
  if (const Json* most = json.find("most")) rule.most = most->asNumber();
  require(rule.least <= std::min(rule.most, limits::kLargestValue) && rule.most >= -limits::kLargestValue,
          "has impossible bounds");
  if (const Json* zone = json.find("zone")) rule.zone = choiceFrom<Zone>(*zone, kZones);
  if (const Json* cycles = json.find("cycles")) {
    require(rule.role == ColumnRule::kDate && rule.isBounded(), "has cycles without a date's bounds");
    for (const Json& cycle : cycles->items()) rule.cycles.push_back(choiceFrom<Cycle>(cycle, kCycles));
  }
  if (rule.role == ColumnRule::kCategory) rule.categories = json.at("categories").asList<std::string>();
  if (const Json* knots = json.find("knots")) {
    const Ramps ramps{json.at("centre").asNumber(), json.at("spread").asNumber(), knots->asList<double>()};
    const bool rising = std::adjacent_find(ramps.knots.begin(), ramps.knots.end(), std::greater_equal<>()) ==
                        ramps.knots.end();
    require(rule.isNumeric() && ramps.spread > 0 && rising, "has impossible ramps");
    rule.ramps = ramps;
  }
  if (const Json* keys = json.find("lookup_keys")) {
    Lookup& lookup =
        rule.lookup = {0, keys->asList<std::string>(), json.at("lookup_values").asList<double>()};
    require((rule.isNumeric() || rule.role == ColumnRule::kCategory) && !lookup.keys.empty() &&
                lookup.values.size() % lookup.keys.size() == 0,
            "has an impossible lookup");
    lookup.width = lookup.values.size() / lookup.keys.size();
  }
  return rule;
}

// A run of plain nameless columns, such as the pixels of an image, is stored as its length.
inline Json columnsToJson(const std::vector<ColumnRule>& columns, bool hasUnits) {
  const auto special = [](const ColumnRule& rule) {
    return !rule.name.empty() || rule.role != ColumnRule::kNumber || rule.fill != 0 || rule.marksMissing ||
           rule.textIsMissing || rule.otherDecimalMark || !rule.unit.empty() || rule.isBounded() ||
           rule.ramps || rule.lookup.width > 0;
  };
  Json list = Json::array();
  for (auto rule = columns.begin(); rule != columns.end();) {
    const ptrdiff_t run = std::find_if(rule, columns.end(), special) - rule;
    list.push(run > 0 ? Json(run) : ruleToJson(*rule, hasUnits));
    rule += std::max<ptrdiff_t>(run, 1);
  }
  return list;
}

inline std::vector<ColumnRule> columnsFrom(const Json& json) {
  std::vector<ColumnRule> columns;
  for (const Json& item : json.items()) {
    const size_t count = item.isNumber() ? item.asInteger<size_t>(1, limits::kColumns) : 1;
    require(columns.size() + count <= limits::kColumns, "has too many columns");
    columns.insert(columns.end(), count, item.isNumber() ? ColumnRule() : ruleFrom(item));
  }
  return columns;
}

inline Json dialectToJson(const Dialect& dialect) {
  Json json = Json::object({{"header", dialect.header.value_or(false)},
                            {"delimiter", std::string(1, dialect.delimiter.value_or(','))},
                            {"decimal", std::string(1, dialect.decimalMark.value_or('.'))}});
  return dialect.encoding.empty() ? json : json.set("encoding", dialect.encoding);
}

inline Dialect dialectFrom(const Json& json) {
  const std::string& delimiter = json.at("delimiter").asString();
  const std::string& mark = json.at("decimal").asString();
  require(delimiter.size() == 1 && canDelimit(delimiter[0]) && (mark == "." || mark == ","),
          "has an impossible dialect");
  const Json* encoding = json.find("encoding");
  return {json.at("header").asBool(), delimiter[0], mark[0], encoding != nullptr ? encoding->asString() : ""};
}

}  // namespace stored

inline Json preprocessingJson(const Preprocessing& fitted) {
  Json json = Json::object(
      {{"task", stored::kTasks[int(fitted.task)]}, {"scale", stored::kScales[int(fitted.scale)]}});
  json.set("columns", stored::columnsToJson(fitted.columns, fitted.hasUnits));
  if (fitted.hasUnits) json.set("has_units", true);
  if (fitted.dialect) json.set("dialect", stored::dialectToJson(*fitted.dialect));
  if (!fitted.lows.empty())
    json.set("lows", stored::listToJson(fitted.lows)).set("highs", stored::listToJson(fitted.highs));
  if (fitted.transposeRows > 0)
    json.set("transpose", Json::array({fitted.transposeRows, fitted.transposeColumns}));
  if (fitted.byteArithmetic) json.set("byte_arithmetic", true);
  json.set("inputs", stored::scalingToJson(fitted.inputs)).set("target_names", fitted.targetNames);
  if (!fitted.targetUnits.empty()) json.set("target_units", fitted.targetUnits);
  if (!fitted.classType.empty()) json.set("class_type", fitted.classType);
  if (!fitted.quantiles.empty()) json.set("quantiles", fitted.quantiles);
  if (fitted.weightColumn) json.set("weight_column", *fitted.weightColumn);
  return fitted.classifies() ? json.set("classes", fitted.classNames)
                             : json.set("targets", stored::scalingToJson(fitted.targets));
}

// Errors give the cause; the caller adds the file's name.
inline Preprocessing preprocessingFromJson(const Json& json) {
  using stored::require;
  Preprocessing read;
  read.task = stored::choiceFrom<Task>(json.at("task"), stored::kTasks);
  read.scale = stored::choiceFrom<Scale>(json.at("scale"), stored::kScales);
  read.columns = stored::columnsFrom(json.at("columns"));
  if (const Json* dialect = json.find("dialect")) read.dialect = stored::dialectFrom(*dialect);
  if (const Json* lows = json.find("lows")) {
    read.lows = stored::listFrom(*lows, read.columns.size());
    read.highs = stored::listFrom(json.at("highs"), read.columns.size());
  }
  read.hasUnits = stored::flagFrom(json, "has_units");
  if (const Json* units = json.find("target_units")) read.targetUnits = units->asList<std::string>();
  if (const Json* type = json.find("class_type"))
    read.classType = stored::kClassTypes[stored::choiceFrom<size_t>(*type, stored::kClassTypes)];
  read.byteArithmetic = stored::flagFrom(json, "byte_arithmetic");
  read.targetNames = json.at("target_names").asList<std::string>();

  const size_t features = featureCount(read.columns);
  const size_t targetColumns = read.targetColumns();
  require(read.task != Task::kAuto, "names no task");
  require(features > 0 && features <= limits::kColumns, "has no features, or too many");
  require(!read.targetNames.empty(), "names no target");
  require(targetColumns == 0 || targetColumns == read.targetNames.size(), "miscounts its target columns");
  require(read.targetUnits.empty() || read.targetUnits.size() == read.targetNames.size(),
          "miscounts its targets' units");
  read.inputs = stored::scalingFrom(json.at("inputs"), features);

  if (const Json* transpose = json.find("transpose")) {
    const std::vector<int> sides = transpose->asList<int>();
    require(
        sides.size() == 2 && sides[0] > 0 && sides[1] > 0 && features % (size_t(sides[0]) * sides[1]) == 0,
        "transposes an image that does not match its features");
    const auto rich = [](const ColumnRule& rule) { return rule.ramps || rule.lookup.width > 0; };
    require(std::none_of(read.columns.begin(), read.columns.end(), rich), "transposes a table");
    read.transposeRows = sides[0];
    read.transposeColumns = sides[1];
  }
  if (const Json* column = json.find("weight_column"))
    read.weightColumn = column->asInteger<size_t>(0, read.columns.size() - 1);
  if (const Json* levels = json.find("quantiles")) {
    read.quantiles = levels->asList<double>();
    require(read.regresses() && areQuantiles(read.quantiles), "has impossible quantiles");
  }
  if (read.classifies()) {
    read.classNames = json.at("classes").asList<std::string>();
    require(read.targetNames.size() == 1, "classifies more than one target");
    require(!read.classNames.empty() && read.classNames.size() <= limits::kClasses,
            "has no classes, or too many");
  } else {
    read.targets = stored::scalingFrom(json.at("targets"), read.targetNames.size());
  }
  return read;
}

}  // namespace mlp
