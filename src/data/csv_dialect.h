// Works out from a table's text which delimiter and which decimal mark it uses.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "csv_fields.h"
#include "numbers.h"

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
  double numeric = 0;     // the share of fields that are numbers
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
    const size_t count =
        forEachField(format, record, [&](const Field& field) { numbers += size_t(isNumber(field.body)); });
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
  if (best.numeric > 0) return isOneColumn(best, text) ? ';' : best.delimiter;
  const Cut spaces = tryDelimiter({text, ' '});
  const double enough = best.regularity == 0 && spaces.width > 2 && spaces.regularity > 0.9 ? 0.25 : 0.6;
  return spaces.numeric >= enough && spaces.regularity >= best.regularity ? ' ' : best.delimiter;
}

// 12,5 can be read only one way and 1,234 either way, so the first kind decides for the second.
// Where the mark is a guess, an example of the second kind comes with it.
inline std::pair<char, std::string> chooseDecimalMark(const Delimited& format,
                                                      const std::vector<Record>& records) {
  size_t commas = 0;
  size_t points = 0;
  std::string doubtful;
  const size_t step = 1 + format.text.size() / (8 * kSampleBytes);
  for (size_t i = 0; i < records.size(); i += step) {
    forEachField(format, records[i], [&](const Field& field) {
      if (field.body.find_first_of(".,") == std::string_view::npos) return;
      const std::string text = field.text();
      const bool asPoint = readNumber(text, '.').has_value();
      const bool asComma = readNumber(text, ',').has_value();
      const bool continental = format.delimiter == ';' || text.find(',') != std::string::npos;
      commas += size_t(asComma && !asPoint && continental);
      points += size_t(asPoint && !asComma);
      if (asPoint && asComma && continental && doubtful.empty()) doubtful = text;
    });
  }
  if (commas + points > 0) return {commas > points ? ',' : '.', ""};
  const bool comma = format.delimiter == ';' && doubtful.find(',') != std::string::npos;
  return {comma ? ',' : '.', doubtful};
}

}  // namespace mlp::layout
