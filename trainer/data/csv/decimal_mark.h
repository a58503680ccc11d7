// Works out whether a table's numbers have a decimal point or a decimal comma.
//
// 12,5 can be read in only one way, and 1,234 in two. A training file's cells of the first kind decide for
// those of the second. Under a model they may not, since a row's answer must not depend on other rows.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "delimiter.h"

namespace mlp::layout {

// A cell that can be read in two ways.
struct Doubtful {
  std::string text;
  size_t line;
  bool amongHundreds = false;  // some column has both such a cell and a whole number of three digits

  char separator() const { return text[text.find_first_of(".,")]; }
};

struct MarkEvidence {
  std::optional<char> shown;       // by most of the cells that can be read in only one way
  std::vector<Doubtful> doubtful;  // the first with each separator
};

// From every `step`th record.
inline MarkEvidence findMarkEvidence(const Delimited& format, const std::vector<Record>& records,
                                     size_t step) {
  MarkEvidence found;
  size_t commas = 0;
  size_t points = 0;
  std::set<size_t> withHundreds;
  std::set<size_t> withDoubt;
  for (size_t i = 0; i < records.size(); i += step) {
    size_t column = 0;
    forEachField(format, records[i], [&](const Field& field) {
      ++column;
      if (field.body.size() == 3 && std::all_of(field.body.begin(), field.body.end(), isDigit))
        withHundreds.insert(column);
      if (field.body.find_first_of(".,") == std::string_view::npos) return;
      const Doubtful cell{field.text(), records[i].line};
      const bool asPoint = readNumber(cell.text, '.').has_value();
      const bool asComma = readNumber(cell.text, ',').has_value();
      commas += size_t(asComma && !asPoint &&
                       (format.delimiter == ';' || cell.text.find(',') != std::string::npos));
      points += size_t(asPoint && !asComma);
      if (!readQuantity(cell.text, '.') || !readQuantity(cell.text, ',')) return;
      if (!isDigit(cell.text[cell.text.find_first_of(".,") + 1])) return;  // the full stop of a unit
      withDoubt.insert(column);
      const size_t had = found.doubtful.size();
      if (had == 0 || (had == 1 && found.doubtful[0].separator() != cell.separator()))
        found.doubtful.push_back(cell);
    });
  }
  const auto hasHundreds = [&](size_t column) { return withHundreds.count(column) > 0; };
  for (Doubtful& cell : found.doubtful)
    cell.amongHundreds = std::any_of(withDoubt.begin(), withDoubt.end(), hasHundreds);
  if (commas + points > 0) found.shown = commas > points ? ',' : '.';
  return found;
}

// The mark for a doubtful cell that has no other to go by.
inline char markAlone(char separator, char delimiter, const std::optional<ModelHints>& model) {
  if (model && model->dialect.delimiter == delimiter) return model->dialect.decimalMark.value_or('.');
  return delimiter == ';' || (model && delimiter != ',') ? separator : '.';
}

struct MarkChoice {
  char mark;
  std::optional<Doubtful> guessedFor{};
  std::optional<Doubtful> conflict{};  // a cell that would be read otherwise if it stood alone
};

inline MarkChoice chooseDecimalMark(const Delimited& format, const std::vector<Record>& records,
                                    const std::optional<ModelHints>& model) {
  const auto alone = [&](char separator) { return markAlone(separator, format.delimiter, model); };
  const size_t step = 1 + format.text.size() / (8 * kSampleBytes);
  MarkEvidence found = findMarkEvidence(format, records, step);
  const bool settled = model && alone('.') == alone(',') && found.shown.value_or(alone('.')) == alone('.');
  if (settled) return {alone('.')};
  if (model && step > 1) found = findMarkEvidence(format, records, 1);

  const bool anyComma =
      found.doubtful.size() == 2 || (found.doubtful.size() == 1 && found.doubtful[0].separator() == ',');
  MarkChoice choice{found.shown.value_or(alone(anyComma ? ',' : '.'))};
  for (const Doubtful& cell : found.doubtful) {
    if (model && alone(cell.separator()) != choice.mark) choice.conflict = cell;
    if (!found.shown && (format.delimiter == ';' || cell.separator() == ',')) choice.guessedFor = cell;
  }
  return choice;
}

}  // namespace mlp::layout
