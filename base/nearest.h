// The word that someone who mistyped probably meant.
#pragma once

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "spelling.h"

namespace mlp {

// Levenshtein's distance, with two swapped neighbours counted as one edit.
inline size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> cost(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] = std::min(
          {cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + size_t(a[i - 1] != b[j - 1])});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

// The candidate that was probably meant: one that the word extends or shortens, else the fewest edits away.
inline std::string nearest(const std::string& word, const std::vector<std::string>& candidates) {
  const auto rank = [&](const std::string& candidate) {
    const size_t edits = editDistance(abridged(word), candidate);
    const bool prefix = word.rfind(candidate, 0) == 0 || candidate.rfind(word, 0) == 0;
    return std::pair(edits > 1 && !prefix, edits);
  };
  return *std::min_element(candidates.begin(), candidates.end(),
                           [&](const std::string& a, const std::string& b) { return rank(a) < rank(b); });
}

}  // namespace mlp
