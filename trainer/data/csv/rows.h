// The first half of reading a table: its dialect, its columns' names, and which records are its rows.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "../cells/encoding.h"
#include "../request.h"
#include "../table.h"
#include "decimal_mark.h"
#include "header.h"
#include "stray_quotes.h"

namespace mlp {

class CsvRows {
 public:
  CsvRows(Input& input, const TableHints& hints, Notes& notes)
      : text_(input.takeRest()), hints_(hints), notes_(notes) {
    table_.source = input.name();
  }

 protected:
  void findRows() {
    decode();
    chooseDelimiter();
    const bool anyEmpty = findRecords();
    const size_t headerLine = readHeader();
    findTotals();
    if (anyEmpty) takeEmptyRows(headerLine);
    if (records_.empty()) throw error("has a header but no rows of data");
    chooseDecimalMark();
    table_.dialect = {table_.named, format_.delimiter, mark_, hints_.given.encoding};
  }

  Error error(const std::string& cause) const { return badFile(table_.source, cause); }
  void note(const std::string& line) { notes_.push_back(fileNameOf(table_.source) + ": " + line); }
  void warn(const std::string& line) { notes_.push_back(warningAbout(table_.source, line)); }

  bool isBlank(const Record& record) const { return layout::filledCount(fieldTexts(format_, record)) == 0; }

  std::string text_;
  const TableHints& hints_;
  Delimited format_{};
  char mark_ = '.';
  std::vector<Record> records_;
  size_t required_ = 0;               // the fields that every row must have
  const char* totalsWord_ = nullptr;  // in a row of totals that is kept; it counts as a gap
  Table table_;

 private:
  // By the flag, a byte order mark, UTF-8 if it is that, the model's encoding, or Windows-1252.
  void decode() {
    std::string encoding = hints_.given.encoding.empty() ? markedEncoding(text_) : hints_.given.encoding;
    const bool ready = (encoding.empty() || encoding == "UTF-8") && isUtf8(text_);
    if (!ready && encoding.empty() && hints_.model) encoding = hints_.model->dialect.encoding;
    if (!ready && encoding.empty()) {
      encoding = kUsualEncoding;
      note("is not UTF-8, so it is read as Windows-1252; " + setting("encoding") + " names another");
    }
    if (!ready) {
      Decoded decoded = toUtf8(text_, encoding);
      text_ = std::move(decoded.text);
      if (!decoded.whole) {
        throw error(format("line %td is not %s text; name the file's encoding with %s",
                           1 + std::count(text_.begin(), text_.end(), '\n'), abridged(encoding).c_str(),
                           setting("encoding").c_str()));
      }
    }
    text_ += '\n';
  }

  void chooseDelimiter() {
    std::string_view text = text_;
    dropPrefix(text, "\uFEFF");
    std::optional<char> delimiter = hints_.given.delimiter;
    if (text.size() > 5 && startsWith(text, "sep=") && isLineBreak(text[5]) &&
        isOneOf(text.substr(4, 1), {",", ";", "\t", "|", ":"})) {  // Excel's way of naming it
      delimiter = delimiter.value_or(text[4]);
      text.remove_prefix(5);
    }
    if (!delimiter && hints_.model) delimiter = layout::delimiterForModel(text, *hints_.model);
    format_ = {text, delimiter ? *delimiter : layout::chooseDelimiter(text)};
  }

  // Those with a cell filled. Returns whether there are others.
  bool findRecords() {
    RecordReader reader(format_);
    bool anyEmpty = false;
    for (Record record; reader.nextOrEmpty(record);) {
      anyEmpty = anyEmpty || record.empty;
      if (record.empty) continue;
      if (record.unclosed) {
        throw error(
            format("line %zu: a quote opens a cell but does not close it within the limit of %zu bytes; "
                   "close it, and write a quote inside a cell as \"\"",
                   record.line, limits::kCellBytes));
      }
      if (records_.size() > limits::kRows)
        throw error(format("has more than the limit of %zu rows", limits::kRows));
      if (reader.lastLine() > record.line && layout::swallowsRows(format_, record)) {
        throw error(
            format("a quote on line %zu closes on line %zu, which would make one cell of the rows between; "
                   "remove the two quotes or, if that is one cell, its line breaks",
                   record.line, reader.lastLine()));
      }
      records_.push_back(record);
    }
    if (records_.empty() && !(hints_.keepEveryRow && hints_.model))
      throw error("is empty: it has only blank lines");
    if (!records_.empty() && countFields(format_, records_[0]) > limits::kColumns) throw tooWide();
    return anyEmpty;
  }

  Error tooWide() const { return error(format("has more than the limit of %zu columns", limits::kColumns)); }

  // Between spaces a comment has delimiters too. It is numpy.savetxt's header if it has a word for each
  // column.
  void dropSpacedComments() {
    const auto marked = [](const Record& record) { return startsWith(record.text, "#"); };
    const auto data = std::find_if_not(records_.begin(), records_.end(), marked);
    if (format_.delimiter != ' ' || data == records_.end()) return;
    const size_t width = countFields(format_, *data);
    const size_t above = data == records_.begin() ? 0 : data[-1].line;
    const auto comment = [&](const Record& record) {
      return startsWith(record.text, "# ") &&
             (record.line != above || countFields(format_, record) != width + 1);
    };
    records_.erase(std::remove_if(records_.begin(), records_.end(), comment), records_.end());
  }

  // Takes the header and any titles off the records. Returns the last line of those, or 0.
  size_t readHeader() {
    if (records_.empty()) {  // only rows with no cell filled
      table_.columns.resize(table_.stride = required_ = hints_.model ? hints_.model->needed : 0);
      return 0;
    }
    dropSpacedComments();
    const layout::Sample sample(format_, records_, hints_);
    const std::optional<bool> given = hints_.given.header;
    const std::optional<size_t> found = sample.findHeader();
    const bool header = given.value_or(found.has_value());
    size_t titles = header ? found.value_or(0) : 0;
    while (!(header && found) && titles + 1 < sample.rows.size() && sample.isTitle(titles)) ++titles;
    if (titles > 0)
      note("skipped " + counted(titles, "line") + " above the table, from " + inQuotes(records_[0].text));
    if (header && !given && hints_.model && hints_.model->dialect.header == false)
      warn(format("line %zu is taken as a header; if it is a row, give ", records_[titles].line) +
           setting("header", "no"));
    const size_t first = titles + size_t(header);

    // Delimiters at the end of every line make columns that hold nothing, and that a row may lack.
    for (size_t i = first; i < sample.rows.size(); ++i) {
      if (sample.rows[i].size() == sample.width)
        required_ = std::max(required_, layout::usedWidth(sample.rows[i]));
    }
    if (!header && hints_.model)
      required_ = std::max(required_, std::min(hints_.model->needed, sample.width));
    const layout::Row names = header ? namesIn(sample, titles) : layout::Row();
    required_ = std::max(required_, names.size());
    constexpr size_t kSpareColumns = 64;
    table_.stride = std::clamp(sample.width, required_, required_ + kSpareColumns);
    if (table_.stride > limits::kColumns) throw tooWide();
    table_.columns.resize(table_.stride);
    table_.nameColumns(names);
    table_.named = header;

    // Files that were joined end to end repeat their header.
    const Record above = first > 0 ? records_[first - 1] : Record{};
    records_.erase(records_.begin(), records_.begin() + ptrdiff_t(first));
    if (header && std::none_of(names.begin(), names.end(), isNumber)) {
      const auto repeats = [&](const Record& record) { return record.text == above.text; };
      const auto end = std::remove_if(records_.begin(), records_.end(), repeats);
      if (end != records_.end())
        note("skipped " + counted(records_.end() - end, "repeat") + " of the header");
      records_.erase(end, records_.end());
    }
    return above.line;
  }

  layout::Row namesIn(const layout::Sample& sample, size_t header) const {
    layout::Row names = sample.rows[header];
    names.resize(layout::usedWidth(names));
    const layout::Row padded = paddedTexts(format_, records_[header]);
    for (size_t i = 0; i < names.size(); ++i) {
      if (cleanCell(padded[i]) == names[i]) names[i] = padded[i];
    }
    if (format_.delimiter == ' ' && !names.empty() && names[0] == "#") names.erase(names.begin());
    if (sample.rows[header].size() >= required_) return names;
    if (names.size() + 1 != required_ || !sample.neverRepeats(0, header + 1)) {
      throw error(format("line %zu names %s, but the rows under it have %zu; put quotes around any cell that "
                         "holds the delimiter, or give ",
                         records_[header].line, counted(names.size(), "column").c_str(), required_) +
                  setting("delimiter") + " or " + setting("header"));
    }
    names.insert(names.begin(), "");  // R leaves the column of row names out of the header
    return names;
  }

  // A spreadsheet's last row, unless that word is also an ordinary value.
  void findTotals() {
    if (records_.size() < (hints_.keepEveryRow ? 1U : 3U)) return;
    const Record last = records_.back();
    std::string word;
    const char* place = nullptr;
    forEachField(format_, last, [&](const Field& field) {
      if (!word.empty() || isNumber(field.body)) return;
      word = field.text();
      place = field.body.data() - int(field.quoted);
    });
    if (hints_.values.count(word) > 0) return;
    if (!isOneOf(lowercase(word), {"total", "totals", "total:", "grand total", "sum"})) return;
    const auto start = size_t(records_[0].text.data() - text_.data());
    if (text_.find(word, start) < size_t(last.text.data() - text_.data())) return;
    if (hints_.keepEveryRow) {
      totalsWord_ = place;
      return warn(
          format("line %zu looks like a row of totals, and gets an answer like any other", last.line));
    }
    note(format("skipped line %zu, a row of totals", last.line));
    records_.pop_back();
  }

  // A blank line is a row only among the rows of a table with one column.
  void takeEmptyRows(size_t headerLine) {
    const auto isRow = [&](const Record& record) {
      const bool blank =
          record.text.find_first_not_of(format_.delimiter == '\t' ? " " : " \t") == std::string::npos;
      const bool amongRows = !records_.empty() && record.line < records_.back().line &&
                             (headerLine > 0 || record.line > records_.front().line);
      return record.line > headerLine && (!blank || (required_ == 1 && amongRows));
    };
    size_t count = 0;
    std::vector<Record> empty;
    RecordReader reader(format_);
    for (Record record; reader.nextOrEmpty(record);) {
      if (!record.empty || !isRow(record)) continue;
      ++count;
      if (!hints_.keepEveryRow) continue;
      if (count > std::max(limits::kEmptyRows, records_.size())) {
        throw error(
            format("has more than the limit of %zu empty rows, each of which would get an answer; "
                   "remove them",
                   limits::kEmptyRows));
      }
      empty.push_back(record);
    }
    if (count > 0 && !hints_.keepEveryRow)
      return note("skipped " + counted(count, "row") + " of empty cells");
    if (count * table_.stride > limits::kBytes / sizeof(double))
      throw error(format("needs more than the limit of %zu GB", limits::kBytes >> 30));
    const auto middle = records_.insert(records_.end(), empty.begin(), empty.end());
    std::inplace_merge(records_.begin(), middle, records_.end(),
                       [](const Record& a, const Record& b) { return a.line < b.line; });
  }

  void chooseDecimalMark() {
    table_.decimalMarkIsGuessed = !hints_.given.decimalMark && !hints_.model;
    if (hints_.given.decimalMark) {
      mark_ = *hints_.given.decimalMark;
      return;
    }
    const auto [mark, guessedFor, conflict] = layout::chooseDecimalMark(format_, records_, hints_.model);
    mark_ = mark;
    const auto twoWays = [&](const layout::Doubtful& cell, const char* cause) {
      return error(format("line %zu: %s can be read in two ways, and %s; give %s or %s", cell.line,
                          inQuotes(cell.text).c_str(), cause, setting("decimal", ",").c_str(),
                          setting("decimal", ".").c_str()));
    };
    if (conflict) throw twoWays(*conflict, "the file's other numbers are not written as the model's were");
    if (!guessedFor) return;
    if (!hints_.model && guessedFor->separator() == mark && guessedFor->amongHundreds)
      throw twoWays(*guessedFor, "beside whole numbers of three digits it may well be thousands");
    note(format("numbers like %s can be read in two ways; it is taken as %s (%s says otherwise)",
                inQuotes(guessedFor->text).c_str(),
                exactDecimal(readQuantity(guessedFor->text, mark).value_or(Quantity{}).value).c_str(),
                setting("decimal").c_str()));
  }

  Notes& notes_;
};

}  // namespace mlp
