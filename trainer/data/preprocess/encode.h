// Turns rows of a table into a Dataset's cells, by rules that are already fitted.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/threads.h"
#include "categories.h"
#include "model_types.h"
#include "../request.h"

namespace mlp {

class Encoder {
 public:
  // `positions` holds the table's column for each rule. Each is converted to its rule's type, or refused.
  Encoder(Table& table, std::vector<size_t> positions, const Preprocessing& fitted,
          const DataRequest& request)
      : table_(table),
        rules_(fitted.columns),
        positions_(std::move(positions)),
        places_(rules_.size()),
        lines_(rules_.size()),
        slots_(featureCount(fitted.columns)),
        keepsIndices_(fitted.transposeRows == 0),
        threads_(request.threads) {
    for (size_t i = 0; i < rules_.size(); ++i) {
      const ColumnRule& rule = rules_[i];
      if (rule.isNumeric()) readNumbers(i, fitted, request);
      if (rule.role == ColumnRule::kCategory) placeCategories(i, fitted);
      if (rule.lookup.width > 0) findLines(i);
      if (rule.features() == 0) continue;
      rich_ = rich_ || rule.ramps || rule.lookup.width > 0;
      plain_ = plain_ && rule.isNumeric() && !rule.marksMissing && !rule.isBounded() &&
               table.columns[positions_[i]].wide.empty();
    }
    // Cell (y, x) of an image, with all its channels, goes to (x, y).
    const size_t height = std::max(fitted.transposeRows, 1);
    const size_t width = std::max(fitted.transposeColumns, 1);
    const size_t channels = slots_.size() / (height * width);
    for (size_t i = 0; i < slots_.size(); ++i) {
      const size_t pixel = i / channels;
      slots_[i] = (pixel % width * height + pixel / width) * channels + i % channels;
    }
  }

  // What a reader of the results should know: these did not occur in training.
  const Notes& surprises() const { return surprises_; }

  // With `last`, the table is not needed afterwards, and may give up its cells.
  Dataset encode(const Rows& rows, bool last) {
    Dataset data;
    data.rows = int(rows.size());
    data.features = int(slots_.size());
    if (plain_ && !rich_ && table_.dense.index() == 0) {
      data.cells = gatherBytes(rows, last);
      return data;
    }
    if (last && rows.size() == table_.rows && isAlreadyEncoded()) {
      data.cells = std::move(table_.dense);
      return data;
    }
    if (keepsIndices_) indexCategories(rows, data);
    if (rows.size() * (data.cellsPerRow() + data.oneHots.size()) > limits::kBytes / sizeof(double)) {
      throw badFile(table_.source, format("%zu rows of %zu features are past the limit of %zu GB",
                                          rows.size(), slots_.size(), limits::kBytes >> 30));
    }
    data.cells = rich_ || table_.dense.index() == 1 ? Cells(encodeAs<float>(rows, data))
                                                    : Cells(encodeAs<double>(rows, data));
    if (!rich_) narrowToBytes(data.cells);
    return data;
  }

 private:
  // Whether the table is an array whose cells are the features, in order and with no gap.
  bool isAlreadyEncoded() const {
    if (!plain_ || rich_ || slots_.size() != table_.stride || rules_.size() != table_.stride ||
        !std::is_sorted(slots_.begin(), slots_.end()) ||
        !std::is_sorted(positions_.begin(), positions_.end()))
      return false;
    const auto usable = [](double value) { return std::fabs(value) <= limits::kLargestValue; };
    return std::visit([&](const auto& cells) { return std::all_of(cells.begin(), cells.end(), usable); },
                      table_.dense);
  }

  void readNumbers(size_t index, const Preprocessing& fitted, const DataRequest& request) {
    const size_t column = positions_[index];
    convert(table_, column, conversionFor(fitted, index, table_, column, request));
  }

  void placeCategories(size_t rule, const Preprocessing& fitted) {
    convertToCategories(fitted, rule, table_, positions_[rule]);
    const Categories categories(table_, positions_[rule], rules_[rule].categories);
    const std::vector<int> places = categories.placesIn(rules_[rule].categories);
    for (const int category : categories.ofRow) places_[rule].push_back(places[category]);
    std::vector<std::string> unseen;
    for (size_t i = 0; i < places.size(); ++i) {
      if (places[i] < 0)
        unseen.push_back(categories.keys[i].empty() ? "missing" : inQuotes(categories.keys[i]));
    }
    if (unseen.empty() || rules_[rule].lookup.width > 0) return;
    surprises_.push_back(warningAbout(
        table_.source, table_.label(positions_[rule]) +
                           " has unseen categories, taken as none of the known ones: " + listed(unseen, 5)));
  }

  void findLines(size_t rule) {
    const Categories values(table_, positions_[rule], rules_[rule].categories);
    const std::vector<int> places = values.placesIn(rules_[rule].lookup.keys);
    for (const int value : values.ofRow) lines_[rule].push_back(places[value]);
    const auto unseen = size_t(std::count(lines_[rule].begin(), lines_[rule].end(), -1));
    if (unseen == 0 || rules_[rule].isNumeric()) return;
    surprises_.push_back(warningAbout(table_.source, table_.label(positions_[rule]) +
                                                         " has unseen categories in " +
                                                         counted(unseen, "row") + ", taken as average ones"));
  }

  std::vector<uint8_t> gatherBytes(const Rows& rows, bool last) {
    std::vector<size_t> from(slots_.size());
    for (size_t i = 0, feature = 0; i < rules_.size(); ++i) {
      if (rules_[i].isNumeric()) from[slots_[feature++]] = positions_[i];
    }
    std::vector<uint8_t>& all = std::get<0>(table_.dense);
    const bool inOneRun =
        std::is_sorted(from.begin(), from.end()) && from.back() - from[0] + 1 == from.size();
    if (last && inOneRun && rows.size() * from.size() == all.size()) return std::move(all);
    std::vector<uint8_t> cells(rows.size() * from.size());
    uint8_t* out = cells.data();
    for (const size_t row : rows) {
      const uint8_t* in = &all[row * table_.stride];
      out = inOneRun
                ? std::copy_n(in + from[0], from.size(), out)
                : std::transform(from.begin(), from.end(), out, [in](size_t column) { return in[column]; });
    }
    return cells;
  }

  void indexCategories(const Rows& rows, Dataset& data) const {
    std::vector<size_t> indexed;
    for (size_t i = 0, feature = 0; i < rules_.size(); feature += rules_[i++].features()) {
      if (rules_[i].role != ColumnRule::kCategory || rules_[i].categories.empty()) continue;
      data.oneHots.push_back({int(feature), int(rules_[i].categories.size())});
      indexed.push_back(i);
    }
    data.categories.reserve(rows.size() * indexed.size());
    for (const size_t row : rows) {
      for (const size_t i : indexed) data.categories.push_back(places_[i][row]);
    }
  }

  // A few rows at a time, so that both the columns read and the rows written stay in the cache.
  template <class Stored>
  std::vector<Stored> encodeAs(const Rows& rows, const Dataset& data) const {
    constexpr size_t kBlockRows = 32;
    const size_t width = data.cellsPerRow();
    std::vector<Stored> cells(rows.size() * width);
    forEachInOrder(threads_, ceilDiv(rows.size(), kBlockRows), [&](size_t block) {
      const size_t end = std::min(rows.size(), (block + 1) * kBlockRows);
      for (size_t i = 0, cell = 0; i < rules_.size(); cell += cellsOf(rules_[i++])) {
        for (size_t at = block * kBlockRows; at < end; ++at)
          encodeCell(i, rows[at], cell, cells.data() + at * width);
      }
    });
    return cells;
  }

  size_t cellsOf(const ColumnRule& rule) const {
    return rule.features() -
           (keepsIndices_ && rule.role == ColumnRule::kCategory ? rule.categories.size() : 0);
  }

  // `feature` is the rule's first, counted among those that have cells.
  template <class Stored>
  MLP_INLINE void encodeCell(size_t index, size_t row, size_t feature, Stored* out) const {
    const ColumnRule& rule = rules_[index];
    if (!keepsIndices_ && rule.role == ColumnRule::kCategory && places_[index][row] >= 0)
      out[slots_[feature + places_[index][row]]] = 1;
    if (const size_t width = rule.lookup.width; width > 0 && lines_[index][row] >= 0)
      std::copy_n(&rule.lookup.values[lines_[index][row] * width], width,
                  out + feature + cellsOf(rule) - width);
    if (!rule.isNumeric()) return;
    const double value = table_.at(row, positions_[index]);
    const bool missing = std::isnan(value);
    if (!missing) checkRange(table_, row, positions_[index], value);
    const double number = missing ? rule.fill : rule.bounded(value);
    out[slots_[feature++]] = Stored(rule.ramps ? rule.ramps->clipped(number) : number);
    if (rule.marksMissing) out[slots_[feature++]] = Stored(missing);
    for (size_t i = 0; rule.ramps && i < rule.ramps->count(); ++i)
      out[slots_[feature++]] = Stored(rule.ramps->ramp(i, number));
    for (size_t i = 0; !missing && i < rule.cycles.size(); ++i) {
      const auto [sine, cosine] = onCircle(phaseOf(value, rule.cycles[i]));
      out[slots_[feature++]] = Stored(sine);
      out[slots_[feature++]] = Stored(cosine);
    }
  }

  Table& table_;
  const std::vector<ColumnRule>& rules_;
  std::vector<size_t> positions_;
  std::vector<std::vector<int>> places_;  // for a rule of categories, each row's, or -1
  std::vector<std::vector<int>> lines_;   // the same for a lookup
  std::vector<size_t> slots_;             // where each feature goes in a row
  bool keepsIndices_;                     // of categories. Transposing would scatter their one-hot features
  int threads_;
  bool plain_ = true;  // every feature is a cell of the table's `dense`
  bool rich_ = false;  // some rule has ramps or a lookup
  Notes surprises_;
};

}  // namespace mlp
