// Reads C++ into tokens: a file as its author wrote it, or the preprocessor's output.
#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "tokens.h"

namespace mlp::translator {

class Lexer {
 public:
  // In preprocessed text, the system's headers and those under `ourFolder` are passed over as space.
  Lexer(const std::string& text, const std::string& path, std::string ourFolder = "")
      : text_(text), ourFolder_(std::move(ourFolder)) {
    tokens_.preprocessed = !ourFolder_.empty();
    enter(quoted(path), false);
  }

  Tokens read() && {
    while (at_ < text_.size()) {
      if (startOfLine_ && text_[at_] == '#') {
        readDirective();
      } else if (isForeign_[file_] != 0) {
        skipTo(std::min(text_.find('\n', at_), text_.size() - 1) + 1);
      } else if (const size_t end = endOfSpace(); end > at_) {
        skipTo(end);
      } else {
        take(endOfToken());
      }
    }
    tokens_.ending = text_.substr(printed_);
    return std::move(tokens_);
  }

 private:
  bool looksAt(const char* what) const { return text_.compare(at_, std::strlen(what), what) == 0; }
  size_t after(const std::string& what, size_t from) const {
    const size_t found = text_.find(what, from);
    return found == std::string::npos ? text_.size() : found + what.size();
  }

  void skipTo(size_t end) {
    line_ += int(std::count(&text_[at_], &text_[end], '\n'));
    startOfLine_ |= text_[end - 1] == '\n' && text_[at_] != '\\';
    at_ = end;
  }

  size_t endOfSpace() const {
    if (std::isspace(uint8_t(text_[at_])) != 0) return at_ + 1;
    if (looksAt("\\\n")) return at_ + 2;
    if (looksAt("//")) return std::min(text_.find('\n', at_), text_.size());
    return looksAt("/*") ? after("*/", at_ + 2) : at_;
  }

  size_t endOfLiteral(size_t quote) const {
    size_t end = quote + 1;
    for (; end < text_.size() && text_[end] != text_[quote] && text_[end] != '\n'; ++end)
      end += size_t(text_[end] == '\\');
    return end < text_.size() && text_[end] == text_[quote] ? end + 1 : quote + 1;
  }

  size_t endOfToken() const {
    size_t end = at_;
    if (std::isdigit(uint8_t(text_[at_])) != 0) {
      while (isNameLetter(text_[end]) || text_[end] == '.' || text_[end] == '\'') ++end;
      return end;
    }
    while (isNameLetter(text_[end])) ++end;
    if (text_[end] == '"' && isOneOf(text_.substr(at_, end - at_), "R LR uR UR u8R"))
      return after(")" + text_.substr(end + 1, text_.find('(', end) - end - 1) + '"', end);
    if (end > at_) return end;
    if (text_[at_] == '"' || text_[at_] == '\'') return endOfLiteral(at_);
    if (looksAt("<< <")) return at_ + 4;  // as some editors leave it
    if (looksAt("<<<") || looksAt("<<=")) return at_ + 3;
    // A > stays alone, since it may end a template's arguments.
    return at_ + (isOneOf(text_.substr(at_, 2), ":: -> << <= == != && || ++ -- += -= *= /= %= &= |= ^= ##")
                      ? 2
                      : 1);
  }

  void take(size_t end) {
    const std::string text = text_.substr(at_, end - at_);
    const int t = tokens_.size();
    tokens_.all.push_back(
        {text == "<< <" ? "<<<" : text, text, text_.substr(printed_, at_ - printed_), file_, line_});
    skipTo(printed_ = end);
    startOfLine_ = false;
    if (isOneOf(text, "( [ {")) open_.push_back(t);
    if (!isOneOf(text, ") ] }") || open_.empty()) return;
    tokens_.at(t).partner = open_.back();
    tokens_.at(open_.back()).partner = t;
    open_.pop_back();
  }

  // A directive runs to the end of its line, which a backslash or a comment may put off.
  size_t endOfDirective() {
    const size_t start = at_;
    size_t end = at_;
    while (at_ < text_.size() && text_[at_] != '\n') {
      const size_t space = endOfSpace();
      at_ = space > at_ ? space : (end = endOfToken());
    }
    at_ = start;
    return end;
  }

  void readDirective() {
    const size_t end = endOfDirective();
    const std::string directive = text_.substr(at_, end - at_);
    char* rest = nullptr;
    const long number = std::strtol(&directive[startsWith(directive, "#line") ? 5 : 1], &rest, 10);
    const size_t quote = directive.rfind('"');
    const bool isMarker = rest[0] == ' ' && rest[1] == '"' && rest > &directive[1];
    if (!isMarker) return isForeign_[file_] != 0 ? skipTo(end) : take(end);
    const std::string flags = directive.substr(quote + 1);
    const size_t name = rest + 1 - directive.data();
    enter(directive.substr(name, quote + 1 - name), startsWith(flags, " 1 3"));
    skipTo(end);
    line_ = int(number) - 1;
  }

  void enter(const std::string& name, bool isSystems) {
    std::vector<std::string>& files = tokens_.files;
    file_ = int(std::find(files.begin(), files.end(), name) - files.begin());
    if (file_ < int(files.size())) return;
    files.push_back(name);
    const std::string ours = quoted(ourFolder_);
    isForeign_.push_back(
        char(isSystems || (tokens_.preprocessed && startsWith(name, ours.substr(0, ours.size() - 1)))));
  }

  const std::string& text_;
  std::string ourFolder_;
  Tokens tokens_;
  std::vector<char> isForeign_;  // for each file
  std::vector<int> open_;        // brackets
  size_t at_ = 0;
  size_t printed_ = 0;  // the text before this is in the tokens
  int file_ = 0;
  int line_ = 1;
  bool startOfLine_ = true;
};

// "unroll 4" from `#pragma unroll 4`, if `kind` is "pragma". Empty for any other kind of directive.
inline std::string directiveBody(const std::string& directive, const std::string& kind) {
  const size_t start = directive.find_first_not_of("# \t");
  if (directive[0] != '#' || start == std::string::npos || directive.compare(start, kind.size(), kind) != 0)
    return "";
  return directive.substr(
      std::min(directive.find_first_not_of(" \t", start + kind.size()), directive.size()));
}

}  // namespace mlp::translator
