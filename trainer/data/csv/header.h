// Finds a table's header among its opening records, by how each compares with the columns under it.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "delimiter.h"
#include "../cells/dates.h"

namespace mlp {

inline bool isUsualTargetName(std::string_view name) {
  return isOneOf(plainName(name), {"label", "labels", "target", "class", "y"});
}

namespace layout {

using Row = std::vector<std::string>;

inline size_t filledCount(const Row& row) {
  return row.size() - size_t(std::count(row.begin(), row.end(), ""));
}

// The number of fields up to the last that holds anything.
inline size_t usedWidth(const Row& row) {
  size_t width = row.size();
  while (width > 0 && row[width - 1].empty()) --width;
  return width;
}

// The opening records, and what the columns under them hold.
class Sample {
 public:
  Sample(const Delimited& format, const std::vector<Record>& records, const TableHints& hints)
      : hints_(hints) {
    std::vector<size_t> counts;
    for (size_t bytes = 0; rows.size() < records.size() && !sampleIsFull(rows.size(), bytes);) {
      bytes += records[rows.size()].text.size();
      rows.push_back(fieldTexts(format, records[rows.size()]));
      counts.push_back(rows.back().size());
      spaced_.push_back(records[rows.size() - 1].text.find(", ") != std::string_view::npos &&
                        format.delimiter == ',');
    }
    width = commonest(counts).first;
    numeric_.resize(width);
    fractional_.resize(width);
    dated_.resize(width);
    for (size_t column = 0; column < width; ++column) {
      size_t numbers = 0;
      size_t texts = 0;
      size_t dates = 0;
      for (const Row& row : rows) {
        if (row.size() != width || meansNoNumber(row[column])) continue;
        const bool number = isNumber(row[column]);
        const bool date = !number && isDate(row[column]);
        ++(number || date ? numbers : texts);
        dates += size_t(date);
        if (row[column].find_first_of(".,") != std::string::npos) fractional_[column] = true;
      }
      numeric_[column] = numbers > 0 && numbers >= texts;
      dated_[column] = 2 * dates > numbers;
    }
  }

  // The header is the fullest row of names above the first full row of data.
  std::optional<size_t> findHeader() const {
    for (size_t index = 0; index < rows.size() && hints_.model; ++index) {
      if (hints_.model->isHeader(rows[index])) return index;
    }
    std::optional<size_t> best;
    size_t mostNames = 0;
    for (size_t index = 0; index < rows.size(); ++index) {
      if (isProse(index)) continue;
      const Row& row = rows[index];
      const bool lacksOne = row.size() == width && filledCount(row) + 1 == width;
      const bool full = 2 * filledCount(row) > width || (lacksOne && width > 2);
      if (lacksOne && width == 2 && namesOneIndexedColumn(index)) return index;
      if (namesKnownColumns(row) && full) return index;
      if (!readsAsNames(index)) {
        if (full && row.size() >= width && (filledCount(row) > 2 || width <= 2 || isValue(row[0]))) break;
        continue;
      }
      const std::set<std::string> names(row.begin(), row.end());
      const size_t count = names.size() - names.count("");
      if (count > mostNames && (full || (row.size() == width && count > 1))) {
        best = index;
        mostNames = count;
      }
      if (count + size_t(row[0].empty()) >= width) break;
    }
    return best;
  }

  // In a file with no header: a line of prose that is too short to be one of the rows.
  bool isTitle(size_t index) const {
    const Row& row = rows[index];
    if (isValue(row[0]) || width == 1) return false;
    if (hints_.keepEveryRow && row.size() >= width) return false;
    if (filledCount(row) == 1) return row.size() == 1 || (numeric_[0] && !meansNoNumber(row[0]) && width > 2);
    return row.size() == 2 && width > 3;
  }

  // From row `first` down.
  bool neverRepeats(size_t column, size_t first) const {
    std::set<std::string> seen;
    for (size_t i = first; i < rows.size(); ++i) seen.insert(rows[i][column]);
    return seen.size() == rows.size() - first;
  }

  std::vector<Row> rows;
  size_t width = 0;

 private:
  static bool isValue(const std::string& text) { return isNumber(text) || isDate(text); }

  // pandas writes one column as ",name" over an index of whole numbers. If it has no name, that is 0.
  bool namesOneIndexedColumn(size_t index) const {
    const auto indexed = [](const Row& row) {
      return row.size() == 2 && !row[0].empty() && std::all_of(row[0].begin(), row[0].end(), isDigit);
    };
    const Row& row = rows[index];
    if (hints_.model || !row[0].empty() || index + 1 == rows.size() ||
        !std::all_of(rows.begin() + ptrdiff_t(index) + 1, rows.end(), indexed))
      return false;
    return row[1] == "0" ? neverRepeats(0, index + 1) : !isValue(row[1]) && recurring(row) == 0;
  }

  // A title's commas may happen to cut it into as many fields as the table has. Spaces after them give it
  // away.
  bool isProse(size_t index) const {
    return spaced_[index] && index + 2 < rows.size() && !spaced_[index + 1] && !spaced_[index + 2] &&
           filledCount(rows[index + 1]) + 1 >= width && readsAsNames(index + 1) &&
           !namesKnownColumns(rows[index]);
  }

  bool namesKnownColumns(const Row& row) const {
    size_t known = 0;
    for (const std::string& text : row)
      known += size_t(!isNumber(text) && hints_.names.count(plainName(text)) > 0);
    return known > 0 && 2 * known >= std::min(hints_.names.size(), row.size()) && recurring(row) == 0;
  }

  // How many of a row's texts occur again in their column, or are known to be values.
  size_t recurring(const Row& row) const {
    std::vector<const Row*> others;  // a repeated header is no evidence
    for (const Row& other : rows) {
      if (other.size() == width && other != row) others.push_back(&other);
    }
    size_t count = 0;
    for (size_t column = 0; column < std::min(row.size(), width); ++column) {
      const std::string& text = row[column];
      if (text.empty() || numeric_[column]) continue;
      const auto repeats = [&](const Row* other) { return (*other)[column] == text; };
      count += size_t(hints_.values.count(text) > 0 || std::any_of(others.begin(), others.end(), repeats));
    }
    return count;
  }

  bool readsAsNames(size_t index) const {
    const Row& row = rows[index];
    if (hints_.model) {  // a row of data would have the model's numbers, or gaps for them
      const auto isName = [](const std::string& text) {
        return !isQuantity(text) && !isDate(text) && !readBoolean(text) && !meansNoNumber(text);
      };
      const auto first = row.begin() + int(row.size() > hints_.model->needed && row[0].empty());
      return hints_.model->hasNumbers && usedWidth(row) >= hints_.model->needed &&
             std::all_of(first, row.begin() + ptrdiff_t(usedWidth(row)), isName);
    }
    const size_t shift = size_t(row.size() + 1 == width && usedWidth(rows.back()) == width);
    size_t texts = 0;
    size_t numbers = 0;
    for (size_t i = 0; i < row.size() && i + shift < width; ++i) {
      if (!numeric_[i + shift] || meansNoNumber(row[i])) continue;
      ++(isNumber(row[i]) || (dated_[i + shift] && isDate(row[i])) ? numbers : texts);
    }
    if (texts + numbers > 0) return texts > numbers || numbersAreNames(row, texts > 0);
    const bool namelessIndex = shift == 1 || (row[0].empty() && !fractional_[0]);
    const bool anyNumeric = std::count(numeric_.begin() + int(namelessIndex), numeric_.end(), true) > 0;
    return !anyNumeric && 3 * recurring(row) < std::max<size_t>(filledCount(row), 2);
  }

  // Columns may be named by numbers: 0, 1, 2 from pandas, or years, or wavelengths beside "label".
  bool numbersAreNames(const Row& row, bool textOverNumbers) const {
    std::vector<double> numbers;
    bool overFractions = false;
    bool besideName = row[0].empty();
    for (size_t column = 0; column < std::min(row.size(), width); ++column) {
      if (const auto number = readNumber(row[column], '.')) {
        if (!numbers.empty() && *number <= numbers.back()) return false;
        numbers.push_back(*number);
        overFractions = overFractions || fractional_[column];
      }
      besideName = besideName || isUsualTargetName(row[column]);
    }
    if (numbers.size() < 2 || recurring(row) > 0) return false;
    const auto fraction = [](const std::string& text) {
      return isNumber(text) && !std::all_of(text.begin(), text.end(), isDigit);
    };
    const bool whole = std::none_of(row.begin(), row.end(), fraction);
    if (whole && rows.size() > 1 && numbers.back() - numbers[0] == double(numbers.size() - 1)) {
      if (textOverNumbers || ((numbers[0] == 0 || numbers[0] > 1800) && (overFractions || besideName)))
        return true;
      if (numbers.size() >= (numbers[0] == 0 ? 4U : 8U) && !nextCountsToo(row)) return true;
    }
    const bool textOverCategories = whole && overFractions && numbers.size() >= 3 &&
                                    numbers.size() < filledCount(row) && rows.size() > 2 * kLeastRecords &&
                                    recurring(rows[rows.size() / 2]) > 0 && recurring(rows.back()) > 0;
    return textOverCategories || (besideName && !row[0].empty()) || (textOverNumbers && numbers.size() >= 8);
  }

  // Whether the next row also climbs by one across its numbers, as made-up data often does.
  bool nextCountsToo(const Row& row) const {
    const Row& next = &row == &rows.back() ? row : (&row)[1];
    std::optional<double> last;
    size_t steps = 0;
    for (const std::string& text : next) {
      const auto number = readNumber(text, '.');
      steps += size_t(number && last && *number == *last + 1);
      last = number;
    }
    return 2 * steps >= next.size();
  }

  const TableHints& hints_;
  std::vector<bool> spaced_;   // for each row: it has a space after a comma
  std::vector<bool> numeric_;  // for each column: mostly numbers or dates
  std::vector<bool> dated_;
  std::vector<bool> fractional_;
};

}  // namespace layout
}  // namespace mlp
