// Finds the classes in a training file's target column, and says what is doubtful about them.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "categories.h"
#include "target_columns.h"

namespace mlp {

class ClassFinder {
 public:
  explicit ClassFinder(const TargetColumns& targets)
      : targets_(targets),
        table_(*targets.table),
        column_(targets.columns[0]),
        values_(table_, column_, table_.columns[column_].words),
        rows_(values_.keys.size()) {
    for (const int value : values_.ofRow) ++rows_[value];
    const auto textual = [](const std::string& key) { return !meansNoNumber(key) && !isNumber(key); };
    const auto number = [](const std::string& key) { return readNumber(key, '.').has_value(); };
    numeric_ = std::none_of(values_.keys.begin(), values_.keys.end(), textual) &&
               std::count_if(values_.keys.begin(), values_.keys.end(), number) >= 2;
  }

  // The classes as the file spells them: numbers in order of value, texts in order of their bytes.
  std::vector<std::string> find(Notes& notes) const {
    Notes doubts;
    std::map<std::pair<double, std::string>, size_t> ordered;
    for (size_t value = 0; value < rows_.size(); ++value) {
      const std::string& key = values_.keys[value];
      if (isClass(value)) ordered[{numeric_ ? readNumber(key, '.').value_or(0) : 0, key}] = value;
      if (!key.empty() && (numeric_ ? meansNoNumber(key) : meansMissing(key)))
        doubts.push_back(explainDoubt(value));
    }
    std::vector<std::string> classes;
    std::vector<std::string> single;
    for (const auto& [order, value] : ordered) {
      classes.push_back(table_.text(values_.firstRows[value], column_));
      if (rows_[value] == 1) single.push_back(inQuotes(classes.back()));
    }
    checkCount(classes, doubts);
    for (const std::string& doubt : doubts) notes.push_back(targets_.categorical ? doubt : warning(doubt));
    if (const std::string alike = describeLookalikes(classes); !alike.empty())
      notes.push_back(warning("the classes " + alike));
    if (!single.empty() && table_.rows >= 10 * classes.size())
      notes.push_back(
          warning("classes with only one row, which may be typing mistakes: " + listed(single, 5)));
    return classes;
  }

 private:
  bool isClass(size_t value) const {
    const std::string& key = values_.keys[value];
    if (key.empty() || targets_.categorical) return !key.empty();
    return numeric_ ? !meansNoNumber(key) : !meansMissing(key) || isOneOfTheCodes(value);
  }

  // Beside codes like EU and APAC, an NA that is not rare is North America or Namibia.
  bool isOneOfTheCodes(size_t value) const {
    if (values_.keys[value] != "NA") return false;
    const auto isCode = [](const std::string& key) {
      return key.size() >= 2 && key.size() <= 5 && key != "NA" &&
             std::all_of(key.begin(), key.end(), [](char c) { return c >= 'A' && c <= 'Z'; });
    };
    const auto codes = size_t(std::count_if(values_.keys.begin(), values_.keys.end(), isCode));
    const auto others =
        rows_.size() - size_t(std::count_if(values_.keys.begin(), values_.keys.end(), meansMissing));
    return codes > 0 && 2 * codes >= others && 4 * rows_[value] * (others + 1) >= table_.rows;
  }

  std::string explainDoubt(size_t value) const {
    const std::string subject =
        "the target " + inQuotes(values_.keys[value]) + ", in " + counted(rows_[value], "row");
    if (isClass(value))
      return subject + ", is taken as a class; if it means a missing one, empty those cells";
    return subject + ", is taken as missing; if it is a class, name the target in " + setting("categorical");
  }

  void checkCount(const std::vector<std::string>& classes, const Notes& doubts) const {
    const std::string subject = "the target, " + table_.label(column_) + ", has ";
    const bool likeNames = targets_.guessed && classes.size() > 20 && 2 * classes.size() > table_.rows;
    if (classes.size() > limits::kClasses || likeNames) {
      const std::string cause = likeNames ? "so nearly every value occurs only once"
                                          : format("past the limit of %zu classes", limits::kClasses);
      throw badFile(table_.source, subject +
                                       format("%zu different values in %zu rows, %s; choose another with ",
                                              classes.size(), table_.rows, cause.c_str()) +
                                       setting("target") + ", or use " + setting("loss", "mse") +
                                       " for numbers");
    }
    if (classes.size() >= 2) return;
    throw badFile(table_.source,
                  subject + (classes.empty() ? "no values" : "only the value " + inQuotes(classes[0])) +
                      ", so there is nothing to learn; choose another with " + setting("target") +
                      (doubts.empty() ? "" : "; " + doubts.back()));
  }

  const TargetColumns& targets_;
  const Table& table_;
  size_t column_;
  Categories values_;         // NA and its kin among them
  std::vector<size_t> rows_;  // how many have each value
  bool numeric_ = false;
};

}  // namespace mlp
