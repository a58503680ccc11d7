// Which rows of a table train, and which are held out: at random, or as --group and --time say.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "../../model/streams.h"
#include "../column_names.h"
#include "../formats/memory.h"
#include "../load.h"
#include "categories.h"
#include "targets.h"

namespace mlp::loading {

// A group is a combination of these columns' values. Rows that lack one may belong together, so they do.
inline std::vector<uint64_t> groupKeysIn(const Table& table, const std::vector<size_t>& columns) {
  std::vector<uint64_t> keys(columns.empty() ? 0 : table.rows);
  for (const size_t column : columns) {
    const Categories values(table, column, table.columns[column].words);
    std::vector<uint64_t> hashes;
    for (const std::string& name : values.keys) hashes.push_back(hashOf(name));
    for (size_t row = 0; row < table.rows; ++row) keys[row] = mix(keys[row]) + hashes[values.ofRow[row]];
  }
  return keys;
}

// Each of `rows` must have one.
inline std::vector<double> timesIn(const Table& table, const std::vector<size_t>& columns, const Rows& rows,
                                   const DataRequest& request) {
  if (columns.empty()) return {};
  if (columns.size() > 1) throw badFile(table.source, setting("time") + " takes one column");
  const size_t column = columns[0];
  Guess guess = guessType(table, column, false);
  if (guess.type == ColumnType::kCategory && !guess.hasNumbers) {
    throw badFile(table.source, setting("time") + " needs dates or numbers, and " + table.label(column) +
                                    " holds text, such as " + inQuotes(table.text(rows[0], column)));
  }
  if (guess.type == ColumnType::kCategory) guess.type = ColumnType::kNumber;  // which refuses the odd cell
  if (request.dayFirst) guess.notation.dayFirst = request.dayFirst;
  std::vector<double> times = Converter(table, column, guess).values();
  for (const size_t row : rows) {
    if (!std::isfinite(times[row]))
      throw table.errorAt(row, column, "is not a time, which " + setting("time") + " needs of every row");
  }
  return times;
}

// Of `rows`, from the columns that the request names or from the caller's own.
inline SplitRule splitRuleOf(const Table& table, const Rows& rows, const DataRequest& request) {
  const auto read = [&](const char* key, const std::string& names, const TableInMemory* given,
                        const auto& from) {
    if (given == nullptr) return from(table, columnsListed(table, names, setting(key)));
    if (!names.empty()) throw badUsage(setting(key) + " is given both as a column and as a table");
    if (given->rows != table.rows)
      throw badFile(given->name,
                    format("has %zu rows, but %s has %zu", given->rows, table.source.c_str(), table.rows));
    const Table own = tableOf(*given);
    std::vector<size_t> all(own.width());
    std::iota(all.begin(), all.end(), 0);
    return from(own, all);
  };
  const auto times = [&](const Table& of, const std::vector<size_t>& columns) {
    return timesIn(of, columns, rows, request);
  };
  return SplitRule{read("group", request.group, request.groups, groupKeysIn),
                   read("time", request.time, request.times, times)}
      .select(rows);
}

// How the rows of another file break the rule of the training rows; empty if they do not, or lack its
// columns.
inline std::string breachOf(const SplitRule& rule, const Table& other, const DataRequest& request) {
  const auto find = [&](const std::string& names) {
    try {
      return other.named ? columnsListed(other, names, "") : std::vector<size_t>();
    } catch (const Error&) {
      return std::vector<size_t>();
    }
  };
  const std::unordered_set<uint64_t> known(rule.groupKeys.begin(), rule.groupKeys.end());
  const std::vector<uint64_t> keys = groupKeysIn(other, find(request.group));
  if (const auto shared =
          std::count_if(keys.begin(), keys.end(), [&](uint64_t key) { return known.count(key) > 0; }))
    return "has " + counted(shared, "row") + " whose " + setting("group") + " also has training rows";
  if (!rule.isTimed()) return "";
  const double last = *std::max_element(rule.times.begin(), rule.times.end());
  const std::vector<size_t> column = find(request.time);
  if (column.empty() || guessType(other, column[0], false).type == ColumnType::kCategory) return "";
  const std::vector<double> times = timesIn(other, column, {}, request);
  const auto early = std::count_if(times.begin(), times.end(), [&](double time) { return time <= last; });
  return early == 0 ? ""
                    : "has " + counted(early, "row") + " whose " + setting("time") +
                          " is not after the training rows'";
}

// Rows of a table, each list in the file's order.
struct Splits {
  Rows train;
  RowGroups groups;  // these two are of `train`
  SplitRule rule;
  Rows validation{};
  Rows test{};

  // Moves some training rows, by their places among those, to the end of `to`. The rule may drop others.
  void holdOut(Rows& to, const std::vector<int>& leaving) {
    for (const int place : leaving) to.push_back(train[place]);
    const std::vector<bool> stays = rule.trainableWithout(leaving, train.size());
    std::vector<int> staying;
    for (int i = 0; i < int(train.size()); ++i) {
      if (!stays[i]) continue;
      train[staying.size()] = train[i];
      staying.push_back(i);
    }
    train.resize(staying.size());
    groups = groups.select(staying);
    rule = rule.select(staying);
  }

  // The first training row of each of these groups.
  Rows leadersOf(const RowGroups& some) const {
    Rows rows;
    reserveLarge(rows, some.leaders.size());
    for (const int leader : some.leaders) rows.push_back(train[leader]);
    return rows;
  }
};

// The places of the validation rows among the training rows. `labels` has one for each row of the table, or
// none.
inline std::vector<int> validationRows(const Table& table, const Splits& splits,
                                       const std::vector<int>& labels, const DataRequest& request) {
  const std::string asker = setting("validation", format("%g", request.validation));
  const RowGroups groups = splits.rule.isGrouped() ? splits.rule.groups() : splits.groups;
  const int count = groups.count();
  const std::vector<int> order = shuffledIndices(count, streamFor(request.splitSeed, Purpose::kValidation));
  if (splits.rule.isGiven()) {
    const RowSequence sequence =
        splits.rule.isTimed() ? splits.rule.chronological() : RowSequence::of(groups, order);
    return sequence.tail(std::llround(request.validation * groups.rows()));
  }
  const double wanted = request.validation * count;
  const int held = std::max(int(request.stratified ? std::ceil(wanted) : std::round(wanted)), 1);
  if (held >= count) {
    throw badFile(table.source, asker + " leaves none of its " +
                                    counted(count, count < groups.rows() ? "different row" : "row") +
                                    " to train on");
  }
  if (request.stratified && !labels.empty()) {
    std::vector<int> ofRow;
    for (const size_t row : splits.train) ofRow.push_back(labels[row]);
    return RowSequence::of(groups, groups.stratified(order, ofRow, request.splitSeed)).between(0, held);
  }
  std::vector<int> rows;
  for (int row = 0; row < groups.rows(); ++row) {
    if (order[groups.ofRow[row]] < held) rows.push_back(row);
  }
  return rows;
}

// `copies` is of the `usable` rows, and `labels` as for validationRows().
inline Splits splitRows(const Table& table, Rows usable, RowGroups copies, const std::vector<int>& labels,
                        const DataRequest& request, Notes& notes) {
  const size_t count = usable.size();
  SplitRule rule = splitRuleOf(table, usable, request);
  Splits splits{std::move(usable), std::move(copies), std::move(rule)};
  checkDivisible(splits.rule, 2, "holding rows out");
  if (splits.rule.isGrouped())
    notes.push_back(counted(splits.rule.groups().count(), "group") +
                    ", none of which lies on both sides of any split");
  if (splits.rule.isTimed())
    notes.emplace_back("in every split, the held-out rows are later than the training rows");
  if (request.validation <= 0) return splits;
  splits.holdOut(splits.validation, validationRows(table, splits, labels, request));
  if (const size_t dropped = count - splits.train.size() - splits.validation.size(); dropped > 0)
    notes.push_back("left out " + counted(dropped, "row") +
                    " of older groups, as late as the validation rows");
  return splits;
}

}  // namespace mlp::loading
