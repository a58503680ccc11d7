// What is known about a table before it is read, from the command line or from a model.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "../cells/text.h"
#include "../dialect.h"

namespace mlp {

// A model settles what a file leaves open, so that no row's reading depends on the other rows.
struct ModelHints {
  Dialect dialect;              // of its training file
  size_t needed = 0;            // the columns that it takes features from
  std::set<std::string> names;  // of those, as plainName gives them
  bool hasNumbers = false;      // among those

  bool isHeader(const std::vector<std::string>& row) const {
    std::set<std::string> found;
    for (const std::string& text : row) {
      if (names.count(plainName(text)) > 0) found.insert(plainName(text));
    }
    return !names.empty() && found.size() == names.size();
  }
};

struct TableHints {
  Dialect given;  // by the flags
  std::optional<ModelHints> model;
  std::set<std::string> names;      // of columns, as plainName gives them
  std::set<std::string> values;     // categories and classes
  bool keepFractionsSpelt = false;  // as words, since 3.10 and 3.1 may be two categories
  bool keepEveryRow = false;        // even an empty one or one of totals, since each is owed an answer
  std::string keep;                 // columns whose text is wanted too
  size_t modelWidth = 0;            // its columns, for a file that does not say how many it has
  int threads = 0;
};

}  // namespace mlp
