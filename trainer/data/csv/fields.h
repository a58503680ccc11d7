// Cuts delimited text into records and fields: RFC 4180, and the ways in which real files bend it.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "../limits.h"
#include "../cells/text.h"

namespace mlp {

struct Field {
  std::string_view body;  // without its quotes
  const char* end;        // the delimiter or line break after it, or the end of the text
  bool quoted = false;
  bool unclosed = false;

  std::string text() const {
    if (!quoted || body.find('"') == std::string_view::npos) return cleanCell(body);
    std::string plain;
    for (size_t i = 0; i < body.size(); ++i) {
      if (body[i] == '"' && i + 1 < body.size() && body[i + 1] == '"') ++i;
      plain += body[i];
    }
    return cleanCell(plain);
  }
};

inline bool isLineBreak(char c) { return c == '\n' || c == '\r'; }

// The text ends with a line break, so no scan inside a line needs to watch for its end.
struct Delimited {
  std::string_view text;
  char delimiter;  // a space stands for any run of spaces and tabs

  const char* end() const { return text.data() + text.size(); }
  bool endsField(char c) const { return c == delimiter || isLineBreak(c) || (delimiter == ' ' && c == '\t'); }

  const char* skipPadding(const char* at) const {
    while (*at == ' ' || (*at == '\t' && delimiter != '\t')) ++at;
    return at;
  }

  // Where a field whose content stops at `at` ends, or null if more content follows.
  const char* fieldEnd(const char* at) const {
    if (!endsField(*at)) at = skipPadding(at);
    return endsField(*at) ? at : nullptr;
  }

  // The start of the field after the one that ends at `at`, or null if that was the record's last.
  const char* nextField(const char* at) const {
    if (delimiter == ' ') at = skipPadding(at);
    return isLineBreak(*at) ? nullptr : at + int(delimiter != ' ');
  }

  Field field(const char* at) const {
    at = skipPadding(at);
    return *at == '"' ? quotedField(at) : bareField(at);
  }

 private:
  Field bareField(const char* first) const {
    const char* at = first;
    while (!endsField(*at)) ++at;
    return {{first, size_t(at - first)}, at};
  }

  // A quote that is neither doubled nor at the field's end is part of the text. If nothing closes the
  // field soon after that, as in `"5" disk`, the opening quote was text too.
  Field quotedField(const char* opening) const {
    constexpr size_t kPatience = 1024;
    const char* const first = opening + 1;
    const char* lone = nullptr;
    bool manyLines = false;
    const char* at = first;
    for (; at < end() && size_t(at - first) <= limits::kCellBytes; ++at) {
      if (lone != nullptr && (isLineBreak(*at) || size_t(at - lone) > kPatience)) {
        if (!manyLines) return bareField(opening);
        break;
      }
      manyLines = manyLines || isLineBreak(*at);
      if (*at != '"') continue;
      if (at[1] == '"' && (lone == nullptr || fieldEnd(at + 2) == nullptr)) {
        ++at;
      } else if (const char* after = fieldEnd(at + 1)) {
        return {{first, size_t(at - first)}, after, true};
      } else if (lone == nullptr) {
        lone = at;
      }
    }
    return {{}, end() - 1, true, true};
  }
};

struct Record {
  std::string_view text;  // without its line break
  size_t line;
  bool unclosed;  // a quote in it never closes
  bool empty;     // no cell is filled
};

// Walks the records, leaving out comments and Markdown fences.
class RecordReader {
 public:
  explicit RecordReader(const Delimited& format) : format_(format), at_(format.text.data()) {}

  // The next that has a cell filled.
  bool next(Record& record) {
    while (nextOrEmpty(record)) {
      if (!record.empty) return true;
    }
    return false;
  }

  bool nextOrEmpty(Record& record) {
    while (at_ < format_.end()) {
      if (newline_ == nullptr || newline_ < at_) newline_ = find('\n', format_.end());
      const char* stop = find('\r', newline_);
      record = {{at_, size_t(stop - at_)}, line_, false, false};
      const bool remark = startsWith(record.text, "```") ||
                          (*at_ == '#' && record.text.find(format_.delimiter) == std::string_view::npos &&
                           (record.text.size() == 1 || record.text[1] == ' '));
      if (!remark && find('"', stop) < stop) stop = walkQuoted(record);
      at_ = stop + (*stop == '\r' && stop + 1 < format_.end() && stop[1] == '\n' ? 2 : 1);
      ++line_;
      const auto filler = [&](char c) { return uint8_t(c) <= ' ' || c == format_.delimiter || c == '"'; };
      record.empty = !record.unclosed && std::all_of(record.text.begin(), record.text.end(), filler);
      if (!remark) return true;
    }
    return false;
  }

  size_t lastLine() const { return line_ - 1; }  // of the latest record

 private:
  const char* find(char wanted, const char* stop) const {
    const void* found = std::memchr(at_, wanted, size_t(stop - at_));
    return found != nullptr ? static_cast<const char*>(found) : stop;
  }

  const char* walkQuoted(Record& record) {
    const char* stop = at_;
    for (const char* at = at_; at != nullptr; at = format_.nextField(stop)) {
      const Field field = format_.field(at);
      record.unclosed = field.unclosed;
      stop = field.end;
    }
    record.text = {at_, size_t(stop - at_)};
    for (const char* at = at_; at < stop; ++at)
      line_ += size_t(*at == '\n' || (*at == '\r' && at[1] != '\n'));
    return stop;
  }

  Delimited format_;
  const char* at_;
  size_t line_ = 1;
  const char* newline_ =
      nullptr;  // the next one: remembered, or a file with only \r would take quadratic time
};

// Calls visit(field) for each field of a record, up to one past the limit on columns. Returns their count.
template <class Visit>
size_t forEachField(const Delimited& format, const Record& record, Visit visit) {
  size_t count = 0;
  for (const char* at = record.text.data(); at != nullptr && count <= limits::kColumns; ++count) {
    const Field field = format.field(at);
    visit(field);
    at = format.nextField(field.end);
  }
  return count;
}

inline size_t countFields(const Delimited& format, const Record& record) {
  return forEachField(format, record, [](const Field&) {});
}

inline std::vector<std::string> fieldTexts(const Delimited& format, const Record& record) {
  std::vector<std::string> texts;
  forEachField(format, record, [&](const Field& field) { texts.push_back(field.text()); });
  return texts;
}

// The same, with the spaces around each.
inline std::vector<std::string> paddedTexts(const Delimited& format, const Record& record) {
  std::vector<std::string> texts;
  const char* start = record.text.data();
  forEachField(format, record, [&](const Field& field) {
    texts.emplace_back(field.quoted ? field.body : std::string_view(start, size_t(field.end - start)));
    start = format.nextField(field.end);
  });
  return texts;
}

}  // namespace mlp
