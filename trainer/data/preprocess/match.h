// Finds the columns that a model was trained on in another file: by name where both have names,
// else by position.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "targets.h"

namespace mlp {

constexpr size_t kAbsent = ~size_t(0);

struct Match {
  std::vector<size_t> positions;  // in the table, for each of the model's columns
  std::vector<size_t> targets;    // empty if the table lacks any of them
};

// The rules and the columns whose names differ at most in letter case, accents' form and the spaces around
// them.
struct Namesakes {
  std::vector<size_t> rules;
  std::vector<size_t> columns;
};

// Each rule takes the column that is spelt just as it is, or else the only one that is left. Rules of the
// very same name pair off with their columns in order. Returns whether that took a guess.
inline bool pairOff(const Table& table, const std::vector<ColumnRule>& rules, const Namesakes& group,
                    std::vector<size_t>& positions) {
  std::multimap<std::string, size_t> free;
  std::set<std::string> spellings;
  for (const size_t rule : group.rules) spellings.insert(rules[rule].name);
  const bool alike = group.rules.size() > 1 && spellings.size() == 1;
  const auto key = [&](const std::string& name) { return alike ? "" : name; };
  for (const size_t column : group.columns) free.emplace(key(table.columns[column].name), column);
  std::vector<size_t> left;
  for (const size_t rule : group.rules) {
    const auto found = free.lower_bound(key(rules[rule].name));
    if (found == free.end() || found->first != key(rules[rule].name)) {
      left.push_back(rule);
      continue;
    }
    positions[rule] = found->second;
    free.erase(found);
  }
  if (left.size() == 1 && free.size() == 1) positions[left[0]] = free.begin()->second;
  const auto inDoubt = [&](size_t rule) {
    const bool hasTwin = alike || free.count(rules[rule].name) > 0;
    return rules[rule].features() > 0 && hasTwin;
  };
  return std::any_of(group.rules.begin(), group.rules.end(), inDoubt);
}

inline std::vector<size_t> matchByName(const Table& table, const std::vector<ColumnRule>& rules) {
  std::map<std::string, Namesakes> groups;
  for (size_t i = 0; i < rules.size(); ++i) groups[plainName(rules[i].name)].rules.push_back(i);
  for (size_t i = 0; i < table.width(); ++i) groups[plainName(table.columns[i].name)].columns.push_back(i);
  std::vector<size_t> positions(rules.size(), kAbsent);
  std::optional<std::string> twice;
  for (const auto& [name, group] : groups) {
    if (pairOff(table, rules, group, positions)) twice = rules[group.rules[0]].name;
  }
  std::vector<size_t> order;
  for (size_t i = 0; i < rules.size(); ++i) {
    if (positions[i] != kAbsent && rules[i].features() > 0) order.push_back(positions[i]);
  }
  if (twice && !std::is_sorted(order.begin(), order.end())) {
    throw badFile(table.source,
                  "has several columns named " + inQuotes(*twice) +
                      ", which only their order tells apart; put all columns in the order of training");
  }
  std::vector<std::string> missing;
  for (size_t i = 0; i < rules.size(); ++i) {
    if (positions[i] == kAbsent && rules[i].features() > 0) missing.push_back(inQuotes(rules[i].name));
  }
  if (missing.empty()) return positions;
  throw badFile(table.source, format("the model needs the missing column%s %s; ",
                                     missing.size() == 1 ? "" : "s", listed(missing).c_str()) +
                                  describeColumns(table));
}

// The file may have all the columns, or lack the targets, those that were left out, or both.
inline std::vector<size_t> matchByPosition(const Table& table, const std::vector<size_t>& offered,
                                           const std::vector<ColumnRule>& rules) {
  size_t needed = 0;
  for (const int lacking : {0, 1, 2, 3}) {
    std::vector<size_t> positions;
    needed = 0;
    for (const ColumnRule& rule : rules) {
      const bool absent = (rule.role == ColumnRule::kTarget && lacking % 2 == 1) ||
                          (rule.role == ColumnRule::kIgnored && lacking >= 2);
      positions.push_back(absent || needed >= offered.size() ? kAbsent : offered[needed]);
      needed += size_t(!absent);
    }
    if (needed == offered.size()) return positions;
  }
  const std::string others =
      needed == rules.size() ? "" : format(", or all %zu that it was trained from", rules.size());
  throw badFile(table.source, format("has %s, but the model needs %zu%s",
                                     counted(offered.size(), "column").c_str(), needed, others.c_str()));
}

inline Match matchColumns(const Table& table, const Preprocessing& fitted, const DataRequest& request,
                          bool labelsApart) {
  const std::vector<ColumnRule>& rules = fitted.columns;
  const auto hasName = [](const ColumnRule& rule) { return !rule.name.empty(); };
  Match match;
  if (table.named && std::any_of(rules.begin(), rules.end(), hasName)) {
    match.positions = matchByName(table, rules);
  } else {
    // What the table has beyond the model's columns may be an index, or the label of a model of images.
    std::vector<size_t> spare;
    if (table.width() > rules.size()) spare = columnsListed(table, request.ignore, setting("ignore"));
    if (table.width() > rules.size() + spare.size() && table.named && isIdentifier(table, 0))
      spare.push_back(0);
    if (table.width() > rules.size() + spare.size() && !labelsApart && fitted.targetColumns() == 0) {
      match.targets = columnsListed(table, request.target, setting("target"));
      if (match.targets.empty() && !table.isArray() && table.width() == rules.size() + spare.size() + 1) {
        match.targets.assign(1, guessTarget(table, spare));
      }
    }
    std::vector<bool> skipped(table.width());
    for (const auto* columns : {&spare, &match.targets}) {
      for (const size_t column : *columns) skipped[column] = true;
    }
    std::vector<size_t> offered;
    for (size_t column = 0; column < table.width(); ++column) {
      if (!skipped[column]) offered.push_back(column);
    }
    match.positions = matchByPosition(table, offered, rules);
  }
  for (size_t i = 0; i < rules.size(); ++i) {
    if (rules[i].role == ColumnRule::kTarget) match.targets.push_back(match.positions[i]);
  }
  if (match.targets.empty() && table.named && fitted.targetNames.size() == 1) {  // trained with labels apart
    match.targets = ColumnNames(table).find(fitted.targetNames[0]);
  }
  if (std::count(match.targets.begin(), match.targets.end(), kAbsent) > 0) match.targets.clear();
  return match;
}

}  // namespace mlp
