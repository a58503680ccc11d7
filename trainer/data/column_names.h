// Finds a table's columns by the names and numbers that a user types.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cells/numbers.h"
#include "table.h"

namespace mlp {

class ColumnNames {
 public:
  explicit ColumnNames(const Table& table) : table_(table) {
    for (size_t column = 0; column < table.width(); ++column) {
      if (!table.columns[column].name.empty())
        columns_[plainName(table.columns[column].name)].push_back(column);
    }
  }

  // The columns with this name, or else with this name in another letter case.
  std::vector<size_t> find(const std::string& name) const {
    const auto nearly = columns_.find(plainName(name));
    if (nearly == columns_.end()) return {};
    std::vector<size_t> exactly;
    for (const size_t column : nearly->second) {
      if (table_.columns[column].name == name) exactly.push_back(column);
    }
    return exactly.empty() ? nearly->second : exactly;
  }

 private:
  const Table& table_;
  std::map<std::string, std::vector<size_t>> columns_;
};

inline std::string describeColumns(const Table& table) {
  if (!table.named)
    return (table.lines.empty() ? "it has no names"
                                : "it has no header (" + setting("header", "yes") + " says that it has)") +
           ", so its columns go by number, from 1 to " + std::to_string(table.width());
  std::vector<std::string> names;
  for (const Column& column : table.columns) names.push_back(column.name);
  return "its columns are " + listed(names, 30);
}

// The columns that a flag lists between commas: by name, or else by number from 1, or as a range like 3-7.
inline std::vector<size_t> columnsListed(const Table& table, const std::string& list,
                                         const std::string& flag) {
  std::vector<size_t> columns;
  if (list.empty()) return columns;
  std::vector<bool> taken(table.width());
  const ColumnNames names(table);
  const bool oneName = !names.find(cleanCell(list)).empty();  // which may hold a comma
  for (const std::string& typed : oneName ? std::vector{list} : splitAt(list, ',')) {
    const std::string item = cleanCell(typed);
    std::vector<size_t> found = names.find(item);
    if (found.size() > 1) {
      throw badFile(table.source, format("%s: columns %zu and %zu are both named %s; give the number of one",
                                         flag.c_str(), found[0] + 1, found[1] + 1, inQuotes(item).c_str()));
    }
    const std::vector<std::string> ends = splitAt(item, '-');
    if (found.empty() && ends.size() <= 2 && item.find_first_not_of("-0123456789") == std::string::npos) {
      const double first = readNumber(ends.front(), '.').value_or(0);
      const double last = readNumber(ends.back(), '.').value_or(0);
      if (first >= 1 && first <= last && last <= double(table.width())) {
        for (auto number = size_t(first); number <= size_t(last); ++number) found.push_back(number - 1);
      }
    }
    if (found.empty()) {
      throw badFile(table.source,
                    format("%s: there is no column %s; ", flag.c_str(), inQuotes(item).c_str()) +
                        describeColumns(table));
    }
    for (const size_t column : found) {
      if (!taken[column]) columns.push_back(column);
      taken[column] = true;
    }
  }
  return columns;
}

// The columns that --keep lists, with their names and no cells yet.
inline KeptColumns columnsToKeep(const Table& table, const std::vector<size_t>& columns) {
  KeptColumns kept;
  for (const size_t column : columns) {
    const std::string& name = table.columns[column].name;
    kept.push_back({name.empty() ? format("column%zu", column + 1) : name, {}});
  }
  return kept;
}

}  // namespace mlp
