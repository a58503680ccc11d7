// Reads CSV, TSV and their relatives into a Table. One thread finds the rows; all of them parse.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/threads.h"
#include "../column_names.h"
#include "rows.h"

namespace mlp {

class CsvReader : CsvRows {
 public:
  using CsvRows::CsvRows;

  Table read() && {
    findRows();
    parseRows();
    completeWideColumns();
    forEachInOrder(threadsToUse(), table_.width(),
                   [&](size_t column) { collectWords(table_.columns[column]); });
    respellFractionsAmongText();
    keepTexts();
    while (table_.width() > required_ && isEmpty(table_.width() - 1)) table_.columns.pop_back();
    if (table_.width() == 0) throw error("is empty: it has only blank cells");
    return std::move(table_);
  }

 private:
  void parseRows() {
    table_.rows = records_.size();
    for (const Record& record : records_) {
      if (record.text.size() + 1 < required_ && !isBlank(record))
        throw wrongLength(record);  // before memory is taken for it
      table_.lines.push_back(record.line);
    }
    table_.dense = std::vector<uint8_t>(table_.rows * table_.stride);
    bytes_ = std::get<0>(table_.dense).writable().data();
    isWide_ = std::vector<std::atomic<bool>>(table_.stride);

    const size_t blocks = std::min(table_.rows, 1 + (text_.size() >> 20));
    forEachInOrder(threadsToUse(), blocks, [&](size_t block) {
      for (size_t row = table_.rows * block / blocks; row < table_.rows * (block + 1) / blocks; ++row)
        parseRow(row);
    });
  }

  // A byte always goes to `dense`, since its column may be widened only later, or by another thread.
  void completeWideColumns() {
    std::vector<size_t> wide;
    for (size_t column = 0; column < table_.stride; ++column) {
      if (isWide_[column]) wide.push_back(column);
    }
    for (size_t row = 0; row < table_.rows; ++row) {
      for (const size_t column : wide) {
        if (const uint8_t byte = bytes_[row * table_.stride + column])
          table_.columns[column].wide[row] = byte;
      }
    }
  }

  int threadsToUse() const { return text_.size() >> 20 > 0 ? hints_.threads : 1; }

  void parseRow(size_t row) {
    const char delimiter = format_.delimiter;
    const size_t stride = table_.stride;
    uint8_t* const bytes = bytes_ + row * stride;
    size_t column = 0;
    for (const char* at = records_[row].text.data(); at != nullptr; ++column) {
      // Most cells of a large table are a pixel and a delimiter.
      for (; column < stride && delimiter != ' ' && isDigit(at[0]); ++column) {
        const int two = int(isDigit(at[1]));
        const int three = two & int(isDigit(at[1 + two]));
        const int tens = two != 0 ? (at[0] - '0') * 10 + (at[1] - '0') : at[0] - '0';
        const int value = three != 0 ? tens * 10 + (at[1 + two] - '0') : tens;
        if ((at[1 + two + three] != delimiter) | (value > 255) | (two & int(at[0] == '0'))) break;
        bytes[column] = uint8_t(value);
        at += 2 + two + three;
      }
      double value = 0;
      const char* const end = parseCell(row, column, at, value);
      if (column >= stride) {
        if (!std::isnan(value) || cell::isWord(value)) throw wrongLength(records_[row]);
      } else if (cell::isByte(value)) {
        bytes[column] = uint8_t(value);
      } else {
        wideColumn(column)[row] = value;
      }
      at = format_.nextField(end);
    }
    if (column < required_ && !isBlank(records_[row])) throw wrongLength(records_[row]);
    for (; column < stride; ++column) wideColumn(column)[row] = NAN;
  }

  // Until collectWords(), a word's index is its place in the text.
  const char* parseCell(size_t row, size_t column, const char* at, double& value) const {
    at = format_.skipPadding(at);
    const bool quoted = *at == '"';
    const char mark = !quoted && mark_ == format_.delimiter ? '.' : mark_;
    const char* const first = at + int(quoted);
    const char* after = scanNumber(first, mark, value);
    if (after != nullptr && spellingIsKept(first, after, value) && (!quoted || *after++ == '"')) {
      if (const char* end = format_.fieldEnd(after)) return end;
    }
    const Field field = format_.field(at);
    if (field.body.size() > limits::kCellBytes) {
      throw error(format("line %zu, column %zu: a cell is longer than the limit of %zu bytes",
                         records_[row].line, column + 1, limits::kCellBytes));
    }
    value = trimmed(field.body).empty() || at == totalsWord_ ? NAN : cell::word(size_t(at - text_.data()));
    return field.end;
  }

  // 007 and a 20-digit code stay words, so that a class can keep its name.
  bool spellingIsKept(const char* first, const char* after, double value) const {
    if (hints_.keepFractionsSpelt && !std::all_of(first + 1, after, isDigit)) return false;
    if (first[0] == '0' && isDigit(first[1])) return false;
    return std::fabs(value) < 1e15 || (std::isfinite(value) && !std::all_of(first, after, isDigit));
  }

  double* wideColumn(size_t column) {
    std::vector<double>& wide = table_.columns[column].wide;
    if (!isWide_[column].load(std::memory_order_acquire)) {
      const std::lock_guard<std::mutex> lock(widening_);
      if (wide.empty()) {
        if (++wideCount_ * table_.rows > limits::kBytes / sizeof(double))
          throw error(format("needs more than the limit of %zu GB", limits::kBytes >> 30));
        wide.resize(table_.rows);
      }
      isWide_[column].store(true, std::memory_order_release);
    }
    return wide.data();
  }

  void collectWords(Column& column) {
    Vocabulary vocabulary;
    for (double& value : column.wide) {
      if (!cell::isWord(value)) continue;
      const Field field = format_.field(&text_[cell::wordIndex(value)]);
      value = cell::word(vocabulary.add(field.text()));
    }
    column.words = std::move(vocabulary.texts);
  }

  // In a column with text, 3.10 is not the number 3.1. So its fractions are read again, as words.
  void respellFractionsAmongText() {
    const auto isFraction = [](double value) { return std::fabs(value - std::floor(value)) > 0; };
    const auto isText = [](const std::string& word) { return !meansNoNumber(word) && !isNumber(word); };
    std::map<size_t, Vocabulary> mixed;
    for (size_t index = 0; index < table_.width(); ++index) {
      const Column& column = table_.columns[index];
      if (column.words.empty() || std::none_of(column.wide.begin(), column.wide.end(), isFraction) ||
          std::none_of(column.words.begin(), column.words.end(), isText))
        continue;
      for (const std::string& word : column.words) mixed[index].add(word);
    }
    for (size_t row = 0; row < table_.rows && !mixed.empty(); ++row) {
      size_t index = 0;
      forEachField(format_, records_[row], [&](const Field& field) {
        const auto found = mixed.find(index++);
        if (found == mixed.end()) return;
        double& value = table_.columns[found->first].wide[row];
        if (isFraction(value)) value = cell::word(found->second.add(field.text()));
      });
    }
    for (auto& [index, vocabulary] : mixed) table_.columns[index].words = std::move(vocabulary.texts);
  }

  void keepTexts() {
    const std::vector<size_t> columns = columnsListed(table_, hints_.keep, setting("keep"));
    table_.kept = columnsToKeep(table_, columns);
    for (size_t row = 0; row < table_.rows && !columns.empty(); ++row) {
      std::vector<Field> fields;
      forEachField(format_, records_[row], [&](const Field& field) { fields.push_back(field); });
      for (size_t i = 0; i < columns.size(); ++i)
        table_.kept[i].cells.push_back(columns[i] < fields.size() ? fields[columns[i]].text() : "");
    }
  }

  bool isEmpty(size_t column) const {
    for (size_t row = 0; row < table_.rows; ++row) {
      if (!table_.text(row, column).empty()) return false;
    }
    return true;
  }

  Error wrongLength(const Record& record) const {
    const size_t count = countFields(format_, record);
    const bool isShort = count < required_;
    return error(format("line %zu, column %zu: the row has %s, but the table has %s; %s", record.line,
                        std::min(count, required_) + 1, counted(count, "cell").c_str(),
                        counted(required_, "column").c_str(),
                        isShort ? "complete the row (a cell may be empty) or delete it"
                                : "put quotes around any cell that holds the delimiter"));
  }

  uint8_t* bytes_ = nullptr;  // the table's `dense`
  std::mutex widening_;
  size_t wideCount_ = 0;
  std::vector<std::atomic<bool>> isWide_;
};

inline Table readCsv(Input& input, const TableHints& hints, Notes& notes) {
  return CsvReader(input, hints, notes).read();
}

}  // namespace mlp
