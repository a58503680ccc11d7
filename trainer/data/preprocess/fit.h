// Decides from the training rows what becomes of each column, and says so.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../request.h"
#include "categories.h"
#include "guess.h"
#include "identifiers.h"
#include "images.h"
#include "wild.h"

namespace mlp {

class ColumnFitter {
 public:
  // The rules arrive with the targets, the ignored columns and those of --categorical and --numeric marked.
  ColumnFitter(Table& table, const Rows& rows, const DataRequest& request, Preprocessing& fitted)
      : table_(table), rows_(rows), request_(request), fitted_(fitted), rules_(fitted.columns) {}

  void fit(Notes& notes) {
    const auto open = [](const ColumnRule& rule) { return rule.role == ColumnRule::kNumber; };
    keepAll_ = table_.isArray() || std::count_if(rules_.begin(), rules_.end(), open) == request_.modelInputs;
    for (size_t column = 0; column < rules_.size(); ++column) {
      if (rules_[column].role == ColumnRule::kCategory)
        fitDeclaredCategories(column, "in " + setting("categorical"));
      if (open(rules_[column])) chooseRole(column);
    }
    std::vector<Summary> summaries = summarize(table_, rows_);
    const Scale natural = chooseScale(table_, rows_, rules_, summaries);
    const bool sparse = natural == Scale::kStandard && isSparseMatrix(table_, rows_, summaries);
    fitted_.scale = request_.scale != Scale::kAuto ? request_.scale : sparse ? Scale::kSparse : natural;
    // Weights that came without their preprocessing expect one plain feature from each column.
    const bool free = standardises(fitted_.scale) && request_.modelInputs == 0;
    std::vector<std::optional<WildCells>> wild(rules_.size());
    if (free && natural == Scale::kStandard && !request_.asIs) wild = wildCells(summaries);
    for (size_t column = 0; column < rules_.size(); ++column) {
      if (!rules_[column].isNumeric()) continue;
      if (wild[column]) boundWildCells(column, *wild[column], summaries[column]);
      fitNumbers(column, summaries[column]);
      if (free && rules_[column].role == ColumnRule::kDate) fitCalendar(column, summaries[column]);
    }
    keepRanges(summaries);
    for (const Outcome& outcome : outcomes_) {
      const std::string line = listed(outcome.columns) + ": " + outcome.text;
      notes.push_back(outcome.isWarning ? warning(line) : line);
    }
  }

 private:
  struct Outcome {
    std::string text;
    bool isWarning;
    std::vector<std::string> columns;
  };

  // Columns that fared alike share a line. After many lines, the details in brackets are dropped.
  void report(size_t column, const std::string& outcome, bool isWarning = false) {
    constexpr size_t kMostLines = 40;
    const std::string text = outcomes_.size() < kMostLines ? outcome : outcome.substr(0, outcome.find(" ("));
    auto line = std::find_if(outcomes_.begin(), outcomes_.end(),
                             [&](const Outcome& each) { return each.text == text; });
    if (line == outcomes_.end()) line = outcomes_.insert(line, {text, isWarning, {}});
    line->columns.push_back(table_.label(column));
  }

  void warn(size_t column, const std::string& outcome) { report(column, outcome, true); }

  void leaveOut(size_t column, const std::string& reason, bool isWarning = false) {
    rules_[column] = ColumnRule();
    rules_[column].name = table_.columns[column].name;
    rules_[column].role = ColumnRule::kIgnored;
    report(column, "left out, " + reason, isWarning);
  }

  void chooseRole(size_t column) {
    ColumnRule& rule = rules_[column];
    if (!rule.textIsMissing && !keepAll_ && isIdentifier(table_, column, rows_))
      return leaveOut(column, "an id or row number (" + setting("numeric") + " keeps it)");
    Guess guess = guessType(table_, column, rule.textIsMissing);
    if (table_.columns[column].type == ColumnType::kCategory && guess.type == ColumnType::kCategory)
      return fitDeclaredCategories(column, "a category");
    if (guess.type == ColumnType::kCategory) return fitText(column, guess);
    if (guess.type == ColumnType::kNumber && !rule.textIsMissing && takesForCodes(column)) return;

    if (const std::string text = firstText(column); rule.textIsMissing && !text.empty())
      report(column,
             "text such as " + inQuotes(text) + " is taken as missing, as " + setting("numeric") + " asks");
    if (guess.type == ColumnType::kDate && request_.dayFirst) guess.notation.dayFirst = request_.dayFirst;
    if (guess.type == ColumnType::kDate && !request_.dayFirst &&
        startWithShortYears(table_.columns[column].words)) {
      throw badFile(table_.source,
                    table_.label(column) + " has dates like " + inQuotes(firstText(column)) +
                        ", whose year seems to come first; write it with four digits, or give " +
                        setting("day-first") + " if it comes last");
    }
    if (request_.asIs) guess.units = Conversion::kAny;
    convert(table_, column, guess);
    static_cast<Notation&>(rule) = guess.notation;
    rule.role = guess.type == ColumnType::kDate      ? ColumnRule::kDate
                : guess.type == ColumnType::kBoolean ? ColumnRule::kBoolean
                                                     : ColumnRule::kNumber;
    if (rule.role == ColumnRule::kDate) report(column, "dates or times, read as days");
    if (rule.role == ColumnRule::kBoolean) report(column, "true or false, read as 1 or 0");
    if (!rule.unit.empty()) report(column, "numbers with the unit " + inQuotes(rule.unit));
  }

  // Numbers are codes if both their name and their leading zeros say so, and they repeat.
  bool takesForCodes(size_t column) {
    const Column& stored = table_.columns[column];
    const bool named = isNamedLikeACode(stored.name);
    const bool padded = std::any_of(stored.words.begin(), stored.words.end(), hasLeadingZero);
    if (named && padded && !keepAll_) {
      const Categories codes(table_, column, {});
      if (codes.keys.size() <= std::min(limits::kCategories, table_.rows / 2)) {
        fitCategories(column, codes, "codes");
        return true;
      }
    }
    if (named || padded)
      report(column, "read as numbers; for codes, such as postcodes, use " + setting("categorical"), named);
    return false;
  }

  // The column's first word that is not a number, a boolean or a gap; empty if there is none.
  std::string firstText(size_t column) const {
    for (const std::string& word : table_.columns[column].words) {
      if (!meansNoNumber(word) && !isQuantity(word) && !readBoolean(word)) return word;
    }
    return "";
  }

  // Text is of use only if it repeats.
  void fitText(size_t column, const Guess& guess) {
    const Categories categories(table_, column, {});
    if (!CategoryCounts(categories, rows_).rarelyRepeat())
      return fitCategories(column, categories, guess.hasNumbers ? "numbers mixed with text" : "text");
    if (!guess.hasNumbers) return leaveOut(column, "names or free text: most values occur only once", true);
    const std::string mixed = "numbers mixed with text (such as " + inQuotes(firstText(column)) +
                              "); correct those cells, or have " + setting("numeric") +
                              " take them as missing";
    if (!guess.hasFractions) return leaveOut(column, mixed, true);  // such as the numbers of tickets
    throw badFile(table_.source, table_.label(column) + " holds " + mixed + ". " + setting("categorical") +
                                     " makes a category of each value, and " + setting("ignore") +
                                     " leaves the column out");
  }

  // In a column that the user calls categories, only an empty cell is missing.
  void fitDeclaredCategories(size_t column, const std::string& why) {
    convertToWords(table_, column);
    fitCategories(column, Categories(table_, column, table_.columns[column].words), why);
  }

  void fitCategories(size_t column, const Categories& categories, const std::string& why) {
    const CategoryCounts counts(categories, rows_);
    if (counts.seen.size() == 1) return leaveOut(column, counts.present == 0 ? "empty" : "constant");
    const std::vector<int> kept = counts.worthAFeature();
    if (kept.empty()) return leaveOut(column, "no value occurs twice", true);
    ColumnRule& rule = rules_[column];
    rule.role = ColumnRule::kCategory;
    for (const int category : kept) {
      const std::string text = table_.text(categories.firstRows[category], column);
      rule.categories.push_back(hasLeadingZero(text) ? text : categories.keys[category]);
    }
    std::vector<std::string> names = rule.categories;
    std::replace(names.begin(), names.end(), std::string(), std::string("missing"));
    report(column, format("%s, one-hot encoded as %scategories (%zu: %s)", why.c_str(),
                          kept.size() < counts.distinct ? "its commonest " : "", kept.size(),
                          listed(names, 5).c_str()));
    if (const std::string alike = describeLookalikes(rule.categories); !alike.empty()) warn(column, alike);
  }

  // Of each column. One with a long tail takes a pass over its rows, so the threads share the columns.
  std::vector<std::optional<WildCells>> wildCells(const std::vector<Summary>& summaries) const {
    constexpr double kGap = 8;
    std::vector<std::optional<WildCells>> found(rules_.size());
    forEachChunk(rules_.size(), 1, rows_.size(), table_.threads, [&](size_t column, size_t /*end*/) {
      const auto valueAt = [&](size_t row) { return table_.at(row, column); };
      if (rules_[column].isNumeric() && !staysSparse(summaries[column]))
        found[column] = findWildCells(rows_, valueAt, summaries[column], kGap);
    });
    return found;
  }

  // A wild cell counts as one a little outside the range of the rest. `summary` follows.
  void boundWildCells(size_t column, const WildCells& wild, Summary& summary) {
    ColumnRule& rule = rules_[column];
    const double margin = (wild.high - wild.low) / 2;
    if (summary.low < wild.low) rule.least = wild.low - margin;
    if (summary.high > wild.high) rule.most = wild.high + margin;
    summary = {};
    for (const size_t row : rows_) summary.add(rule.bounded(table_.at(row, column)));
    warn(column, "wild values are brought near the range of the rest, unless " + setting("as-is") +
                     " is given (" + counted(wild.count, "cell") + ", such as " +
                     inQuotes(table_.spelling(wild.firstRow, column)) + " in " + table_.place(wild.firstRow) +
                     ")");
  }

  bool staysSparse(const Summary& summary) const {
    return fitted_.scale == Scale::kSparse && isMostlyZeros(summary.zeros, rows_.size());
  }

  void fitNumbers(size_t column, const Summary& summary) {
    ColumnRule& rule = rules_[column];
    const size_t missing = rows_.size() - summary.present;
    const bool standard = standardises(fitted_.scale);
    if (!keepAll_ && summary.present == 0) return leaveOut(column, "empty");
    if (summary.low == summary.high && missing == 0 && standard && !keepAll_)
      return leaveOut(column, "constant");
    if (summary.low == summary.high && missing == 0 && !table_.isArray())
      report(column, "constant, but kept");

    // The mean is rounded to float32, so that it is the same in cells of either width.
    const double mean = summary.present > 0 ? summary.sum / double(summary.present) : 0;
    const bool image = !standard && (fitted_.scale == Scale::kPixels || request_.scale == Scale::kAuto);
    const bool withZero = image || staysSparse(summary);
    if (!withZero && std::fabs(mean) <= limits::kLargestValue) rule.fill = float(mean);
    if (missing == 0) return;
    rule.marksMissing = standard && table_.shape.size() <= 2 && request_.modelInputs == 0;
    report(column, format("missing values become %s%s (%zu of %zu)", withZero ? "0" : "the mean",
                          rule.marksMissing ? ", and a feature marks them" : "", missing, rows_.size()));
  }

  // The count of days stops at the first and last dates of training, since a network runs away beyond what it
  // has seen. A cycle is used if the dates go round it more than once, and move within it.
  void fitCalendar(size_t column, const Summary& summary) {
    if (summary.present == 0) return;
    ColumnRule& rule = rules_[column];
    rule.least = summary.low;
    rule.most = summary.high;
    // Monthly dates fall on the same day of each month, or near its end. Their days of the week mean nothing.
    const auto movesWithin = [&](Cycle cycle) {
      constexpr double kLeastShare = 0.11;  // more than the 3 days by which the ends of months differ
      std::optional<double> first;
      return std::any_of(rows_.begin(), rows_.end(), [&](size_t row) {
        const double days = table_.at(row, column);
        if (!(days >= rule.least && days <= rule.most)) return false;
        const double phase = phaseOf(days, cycle);
        first = first.value_or(phase);
        return std::fabs(std::remainder(phase - *first, 1)) > kLeastShare;
      });
    };
    std::vector<std::string> names;
    for (const Cycle cycle : {Cycle::kYear, Cycle::kMonth, Cycle::kWeek, Cycle::kDay}) {
      if (summary.high - summary.low < 1.5 * kDaysInCycle[int(cycle)] || !movesWithin(cycle) ||
          (cycle == Cycle::kWeek && !movesWithin(Cycle::kMonth)))
        continue;
      rule.cycles.push_back(cycle);
      names.emplace_back(stored::kCycles[int(cycle)]);
    }
    if (!names.empty()) report(column, "calendar features for the cycles of the " + listed(names));
  }

  // An image has one range for all its pixels.
  void keepRanges(const std::vector<Summary>& summaries) {
    const bool image =
        fitted_.scale == Scale::kPixels || (fitted_.scale == Scale::kNone && request_.scale == Scale::kAuto);
    Summary all;
    for (size_t column = 0; column < rules_.size(); ++column) {
      if (!rules_[column].isNumeric() || summaries[column].present == 0) continue;
      all.add(summaries[column].low);
      all.add(summaries[column].high);
    }
    for (size_t column = 0; column < rules_.size(); ++column) {
      const Summary& range = image ? all : summaries[column];
      const bool known = range.present > 0 && (image || rules_[column].isNumeric());
      fitted_.lows.push_back(known ? range.low : 0);
      fitted_.highs.push_back(known ? range.high : 0);
    }
  }

  Table& table_;
  const Rows& rows_;
  const DataRequest& request_;
  Preprocessing& fitted_;
  std::vector<ColumnRule>& rules_;
  bool keepAll_ = false;
  std::vector<Outcome> outcomes_;
};

}  // namespace mlp
