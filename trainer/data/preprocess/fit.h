// Decides from the training rows what becomes of each column, and says so.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "../cell_loops.h"
#include "categories.h"
#include "columns.h"
#include "../request.h"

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
      if (rules_[column].role == ColumnRule::kCategory) fitCategories(column, nullptr);
      if (open(rules_[column])) chooseRole(column);
    }
    const std::vector<Summary> summaries = summarize(table_, rows_);
    fitted_.scale = request_.scale != Scale::kAuto ? request_.scale : chooseScale(summaries);
    for (size_t column = 0; column < rules_.size(); ++column) {
      if (rules_[column].isNumeric()) fitNumbers(column, summaries[column]);
    }
    keepRanges(summaries);
    for (const auto& [outcome, columns] : outcomes_) notes.push_back(listed(columns) + ": " + outcome);
  }

 private:
  // Columns that fared alike share a line.
  void report(size_t column, const std::string& outcome) {
    constexpr size_t kMostLines = 40;
    const std::string text = outcomes_.size() < kMostLines ? outcome : outcome.substr(0, outcome.find(" ("));
    auto line = std::find_if(outcomes_.begin(), outcomes_.end(),
                             [&](const auto& each) { return each.first == text; });
    if (line == outcomes_.end()) line = outcomes_.insert(line, {text, {}});
    line->second.push_back(table_.label(column));
  }

  void leaveOut(size_t column, const std::string& reason) {
    rules_[column].role = ColumnRule::kIgnored;
    report(column, "left out, " + reason);
  }

  void chooseRole(size_t column) {
    ColumnRule& rule = rules_[column];
    Column& stored = table_.columns[column];
    if (rule.textIsMissing) {
      if (const std::string text = firstText(column); !text.empty())
        report(column, "text such as " + inQuotes(text) + " is taken as missing, as --numeric asks");
      stored.textIsMissing = true;
    } else if (!keepAll_ && isIdentifier(table_, column)) {
      return leaveOut(column, "an id or row number (--numeric keeps it)");
    }
    const Content content = contentOf(table_, column);
    if (content == Content::kText) return fitCategories(column, "text");
    if (content == Content::kMixed) return fitCategories(column, "numbers mixed with text");
    if (content == Content::kDates) {
      rule.dayFirst = request_.dayFirst ? request_.dayFirst : dateWays(stored).shown();
      const Meanings certain = asDates(stored, rule.dayFirst);
      for (size_t i = 0; i < certain.size() && !rule.dayFirst; ++i) {
        if (!certain[i] && isDate(stored.words[i]))
          return leaveOut(column,
                          "dates in which day and month cannot be told apart; give --day-first yes or no");
      }
      rule.role = ColumnRule::kDate;
      report(column, "dates or times, read as days");
    } else {
      if (!rule.textIsMissing && looksLikeCodes(table_, column))
        report(column, "read as numbers; for codes, such as postcodes, use --categorical");
      const bool comma = table_.dialect.decimalMark == ',';
      rule.otherDecimalMark =
          table_.decimalMarkIsGuessed && numberWays(stored).shown().value_or(comma) != comma;
    }
    makeNumeric(table_, column, content == Content::kDates, rule.dayFirst);
  }

  // The column's first word that is neither a number nor a gap; empty if there is none.
  std::string firstText(size_t column) const {
    for (const std::string& word : table_.columns[column].words) {
      if (!meansNoNumber(word) && !isNumber(word)) return word;
    }
    return "";
  }

  // Why a column whose values rarely repeat is of no use.
  std::string whyUseless(size_t column) const {
    const Column& stored = table_.columns[column];
    if (const std::string unit = commonUnit(stored); !unit.empty())
      return "numbers with the unit " + inQuotes(unit) + "; take it out of the cells to use them";
    if (contentOf(table_, column) != Content::kMixed)
      return "names or free text: most values occur only once";
    return "numbers mixed with text such as " + inQuotes(firstText(column)) +
           "; correct those cells, or have --numeric take them as missing";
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

  // `found` is what the column was seen to hold, or null if --categorical names it.
  void fitCategories(size_t column, const char* found) {
    const std::vector<std::string> none;
    const Categories categories(table_, column, found == nullptr ? table_.columns[column].words : none);
    std::vector<size_t> counts(categories.keys.size());
    std::vector<int> seen;  // in the order of the training rows
    size_t present = 0;
    for (const size_t row : rows_) {
      const int category = categories.ofRow[row];
      if (counts[category]++ == 0) seen.push_back(category);
      present += size_t(!categories.keys[category].empty());
    }
    const size_t distinct = seen.size() - size_t(present < rows_.size());
    constexpr size_t kFewCategories = 32;
    if (seen.size() == 1) return leaveOut(column, present == 0 ? "empty" : "constant");
    if (found == nullptr && distinct == present && distinct > kFewCategories)
      return leaveOut(column, "no value occurs twice");
    const bool rarelyRepeats =
        (distinct == present && present > 3) || (distinct > kFewCategories / 2 && 2 * distinct > present);
    if (found != nullptr && rarelyRepeats) return leaveOut(column, whyUseless(column));
    if (distinct > kFewCategories) {
      std::stable_sort(seen.begin(), seen.end(), [&](int a, int b) { return counts[a] > counts[b]; });
      while (seen.size() > limits::kCategories || counts[seen.back()] == 1) seen.pop_back();
    }
    ColumnRule& rule = rules_[column];
    rule.role = ColumnRule::kCategory;
    for (const int category : seen) {
      const std::string text = table_.text(categories.firstRows[category], column);
      rule.categories.push_back(hasLeadingZero(text) ? text : categories.keys[category]);
    }
    std::vector<std::string> names = rule.categories;
    std::replace(names.begin(), names.end(), std::string(), std::string("missing"));
    report(
        column,
        format("%s, one-hot encoded as %scategories (%zu: %s)", found != nullptr ? found : "in --categorical",
               seen.size() < distinct ? "its commonest " : "", seen.size(), listed(names, 5).c_str()));
    if (const std::string alike = describeLookalikes(rule.categories); !alike.empty()) report(column, alike);
  }

  // Standardising an image would blow up its nearly blank corners. An image is an array of matrices,
  // or many columns of which a good share span most of 0 to 255, or of 0 to 1.
  Scale chooseScale(const std::vector<Summary>& summaries) const {
    std::vector<Summary> used;
    Summary all;
    for (size_t column = 0; column < rules_.size(); ++column) {
      if (rules_[column].role == ColumnRule::kDate || rules_[column].role == ColumnRule::kCategory)
        return Scale::kStandard;
      if (rules_[column].role != ColumnRule::kNumber) continue;
      used.push_back(summaries[column]);
      all.add(used.back().low);
      all.add(used.back().high);
    }
    const auto spanning = [&](double top) {
      const auto wide = [&](const Summary& summary) { return summary.high - summary.low > top / 2; };
      const auto count = size_t(std::count_if(used.begin(), used.end(), wide));
      return all.high <= top &&
             (table_.shape.size() > 2 ? count > 0 : used.size() >= kFewestPixels && 4 * count >= used.size());
    };
    if (all.low >= 0 && spanning(255)) return Scale::kPixels;
    return all.low >= -1 && spanning(1) ? Scale::kNone : Scale::kStandard;
  }

  void fitNumbers(size_t column, const Summary& summary) {
    ColumnRule& rule = rules_[column];
    const size_t missing = rows_.size() - summary.present;
    const bool standard = fitted_.scale == Scale::kStandard;
    if (!keepAll_ && summary.present == 0) return leaveOut(column, "empty");
    if (summary.low == summary.high && missing == 0 && standard && !keepAll_)
      return leaveOut(column, "constant");
    if (summary.low == summary.high && missing == 0 && !table_.isArray())
      report(column, "constant, but kept");

    // The mean is rounded to float32, so that it is the same in cells of either width.
    const double mean = summary.present > 0 ? summary.sum / double(summary.present) : 0;
    const bool image = !standard && (fitted_.scale == Scale::kPixels || request_.scale == Scale::kAuto);
    if (!image && std::fabs(mean) <= limits::kLargestValue) rule.fill = float(mean);
    if (missing == 0) return;
    rule.marksMissing = standard && table_.shape.size() <= 2 && request_.modelInputs == 0;
    report(column, format("missing values become %s%s (%zu of %zu)", image ? "0" : "the mean",
                          rule.marksMissing ? ", and a feature marks them" : "", missing, rows_.size()));
  }

  Table& table_;
  const Rows& rows_;
  const DataRequest& request_;
  Preprocessing& fitted_;
  std::vector<ColumnRule>& rules_;
  bool keepAll_ = false;
  std::vector<std::pair<std::string, std::vector<std::string>>> outcomes_;
};

// A file's own image shape is used if it has one; a flat row must be a square.
inline void fitTranspose(const Table& table, Preprocessing& fitted) {
  const size_t features = featureCount(fitted.columns);
  const bool shaped = table.shape.size() > 2 && features == table.width();
  const auto side = size_t(std::sqrt(double(features)));
  if (!shaped && side * side != features) {
    throw badFile(table.source,
                  format("--transpose needs images, but %zu features make no square", features));
  }
  const size_t first = table.shape.size() == 4 && table.shape[1] == 1 ? 2 : 1;  // after a channel axis of one
  fitted.transposeRows = int(shaped ? table.shape[first] : side);
  fitted.transposeColumns = int(shaped ? table.shape[first + 1] : side);
}

}  // namespace mlp
