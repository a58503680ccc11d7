// A source file as a list of tokens, which can be edited and then printed with every line where it was.
#pragma once

#include <algorithm>
#include <cctype>
#include <cstring>
#include <string>
#include <vector>

#include "base/affixes.h"
#include "base/error.h"

namespace mlp::translator {

// Whether `word` is in a list of words with a space between each two.
inline bool isOneOf(const std::string& word, const char* list) {
  for (const char* at = list; !word.empty() && (at = std::strstr(at, word.c_str())) != nullptr; ++at) {
    const char after = at[word.size()];
    if ((at == list || at[-1] == ' ') && (after == ' ' || after == '\0')) return true;
  }
  return false;
}

inline bool isNameLetter(char c) {
  return std::isalnum(uint8_t(c)) != 0 || c == '_' || c == '$' || (c & 0x80) != 0;
}

struct Token {
  std::string word;   // as it was read. A whole preprocessor directive is one word
  std::string text;   // as it will be printed
  std::string space;  // all that came before it: blanks, comments, line markers, the system's headers
  int file = 0;       // in Tokens::files
  int line = 0;
  int partner = -1;  // of a bracket
};

class Tokens {
 public:
  std::vector<Token> all;
  std::vector<std::string> files;  // quoted, as in a line marker
  std::string ending;              // the space after the last token

  int size() const { return int(all.size()); }
  Token& at(int t) { return all[t]; }

  // Past either end there are empty words, so that a pattern may look around freely.
  const std::string& operator[](int t) const {
    static const std::string none;
    return t >= 0 && t < size() ? all[t].word : none;
  }
  bool is(int t, const char* words) const { return isOneOf((*this)[t], words); }
  bool isDirective(int t) const { return (*this)[t].size() > 2 && (*this)[t][0] == '#'; }
  bool isName(int t) const {
    const std::string& word = (*this)[t];
    return !word.empty() && isNameLetter(word[0]) && std::isdigit(uint8_t(word[0])) == 0 &&
           isNameLetter(word.back());
  }

  // The other end of the bracket at t. For any other token, t.
  int partner(int t) const { return t >= 0 && t < size() && all[t].partner >= 0 ? all[t].partner : t; }
  // The token after t, or after the bracket that t opens.
  int next(int t) const { return std::max(t, partner(t)) + 1; }

  // The other end of a template's arguments, from its < or its >. If there is none, t.
  int anglePartner(int t) const {
    const int step = is(t, "<") ? 1 : -1;
    int depth = 0;
    for (int at = t; at >= 0 && at < size() && !is(at, "; { }"); at += step) {
      depth += int(is(at, "<")) - int(is(at, ">"));
      if (depth == 0) return at;
      if ((partner(at) - at) * step < 0) break;
      at = partner(at);
    }
    return t;
  }

  // The first of `words` in [first, last], or -1.
  int find(int first, int last, const char* words) const {
    for (int t = first; t <= last; ++t) {
      if (is(t, words)) return t;
    }
    return -1;
  }

  // [first, last] on one line.
  std::string spelling(int first, int last) const {
    std::string text;
    for (int t = first; t <= last; ++t) text += (t > first && !all[t].space.empty() ? " " : "") + all[t].word;
    return text;
  }

  void erase(int first, int last) {
    for (int t = first; t <= last; ++t) all[t].text.clear();
  }

  std::string print(int first, int last) const {
    std::string text;
    for (int t = first; t <= last; ++t) text.append(all[t].space).append(all[t].text);
    return text;
  }
  std::string print() const { return print(0, size() - 1) + ending; }

  // After other lines have been put in, this tells the compiler that it is back at token t's.
  std::string lineMarker(int t) const {
    return format("\n#%s %d %s\n", preprocessed ? "" : "line", all[t].line, files[all[t].file].c_str());
  }

  std::string place(int t) const {
    std::string file;
    const std::string& quoted = files[all[t].file];
    for (size_t i = 1; i + 1 < quoted.size(); ++i) file += quoted[i += size_t(quoted[i] == '\\')];
    return format("%s:%d", file.c_str(), all[t].line);
  }

  Error refusal(int t, const std::string& cause) const {
    return {Fault::kFailed, place(t) + ": error: " + cause};
  }

  bool preprocessed = false;
  bool isMacro = false;  // the text of a #define, where a name may be a parameter
};

inline std::string quoted(const std::string& text) {
  std::string result = "\"";
  for (const char c : text) result += c == '"' || c == '\\' ? std::string{'\\', c} : std::string(1, c);
  return result + '"';
}

}  // namespace mlp::translator
