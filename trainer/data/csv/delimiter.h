// Works out which delimiter a table uses.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "fields.h"
#include "hints.h"
#include "../cells/numbers.h"

namespace mlp::layout {

constexpr size_t kSampleRecords = 200;
constexpr size_t kSampleBytes = size_t(1) << 17;
constexpr size_t kLeastRecords = 8;

// How many of the opening records to judge by.
inline bool sampleIsFull(size_t records, size_t bytes) {
  return records >= kSampleRecords || (records >= kLeastRecords && bytes >= kSampleBytes);
}

// The most common count, the larger of equals, and how often it occurs.
inline std::pair<size_t, size_t> commonest(const std::vector<size_t>& counts) {
  std::map<size_t, size_t> occurrences;
  for (const size_t count : counts) ++occurrences[count];
  std::pair<size_t, size_t> best{0, 0};
  for (const auto& [count, times] : occurrences) {
    if (times >= best.second) best = {count, times};
  }
  return best;
}

// How well a delimiter cuts the opening records.
struct Cut {
  char delimiter = ',';
  double regularity = 0;  // the share of records with the commonest number of fields; 0 if it cuts few at all
  double numeric = 0;     // the share of fields that are numbers, or between spaces are in quotes
  size_t width = 1;
};

inline Cut tryDelimiter(const Delimited& format) {
  RecordReader reader(format);
  std::vector<size_t> counts;
  size_t records = 0;
  size_t bytes = 0;
  size_t fields = 0;
  size_t numbers = 0;
  for (Record record; !sampleIsFull(records, bytes) && reader.next(record); ++records) {
    bytes += record.text.size();
    const size_t count = forEachField(format, record, [&](const Field& field) {
      numbers += size_t(isNumber(field.body) || (format.delimiter == ' ' && field.quoted));
    });
    fields += count;
    if (count > 1) counts.push_back(count);
  }
  if (counts.empty() || 3 * counts.size() < records) return {};
  const auto [width, times] = commonest(counts);
  return {format.delimiter, double(times) / double(records), double(numbers) / double(fields), width};
}

// One word over numbers like 3,5 is the name of a single column.
inline bool isOneColumn(const Cut& cut, std::string_view text) {
  RecordReader reader({text, ','});
  Record record;
  if (cut.delimiter != ',' || cut.width != 2 || !reader.next(record)) return false;
  if (record.text.find_first_of(", ") != std::string_view::npos || isNumber(record.text)) return false;
  for (size_t i = 0; i < kSampleRecords && reader.next(record); ++i) {
    if (!readNumber(record.text, ',')) return false;
  }
  return true;
}

// Of equally regular delimiters the comma loses, since it may be a decimal mark, unless it alone finds
// numbers. Spaces also stand inside text, so they have to find many.
inline char chooseDelimiter(std::string_view text) {
  Cut best;
  for (const char delimiter : {'\t', ';', '|', ','}) {
    const Cut cut = tryDelimiter({text, delimiter});
    const bool onlyNumbers = cut.regularity == best.regularity && best.numeric == 0 && cut.numeric > 0;
    if (cut.regularity > best.regularity || onlyNumbers) best = cut;
  }
  if (best.numeric > 0 && best.delimiter != '\t') return isOneColumn(best, text) ? ';' : best.delimiter;
  const Cut spaces = tryDelimiter({text, ' '});
  const bool onlyCut = best.regularity == 0 && spaces.width > 2 && spaces.regularity > 0.9;
  const double enough = best.numeric > 0 ? 0.9 : onlyCut ? 0.25 : 0.6;
  const bool better = spaces.width > best.width && spaces.numeric > best.numeric;
  return spaces.numeric >= enough && spaces.regularity >= best.regularity && (better || best.numeric == 0)
             ? ' '
             : best.delimiter;
}

// For a file that a model is applied to: the delimiter under which a line names the model's columns, or else
// the model's own if that gives enough of them.
inline std::optional<char> delimiterForModel(std::string_view text, const ModelHints& model) {
  const char own = model.dialect.delimiter.value_or(',');
  std::vector<size_t> widths;
  for (const char delimiter : {own, ',', '\t', ';', '|', ' '}) {
    const Delimited format{text, delimiter};
    RecordReader reader(format);
    size_t bytes = 0;
    Record record;
    for (size_t count = 0; !sampleIsFull(count, bytes) && reader.next(record); ++count) {
      const std::vector<std::string> row = fieldTexts(format, record);
      if (model.isHeader(row)) return delimiter;
      if (delimiter == own) widths.push_back(row.size());
      bytes += record.text.size();
    }
  }
  // Any delimiter gives one column, so that counts only if no other gives more.
  const size_t width = commonest(widths).first;
  const bool fits =
      width > 1 || model.dialect.decimalMark == ',' || tryDelimiter({text, chooseDelimiter(text)}).width == 1;
  return width >= model.needed && fits ? std::optional(own) : std::nullopt;
}

}  // namespace mlp::layout
