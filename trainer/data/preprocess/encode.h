// Turns rows of a table into a Dataset's cells, by rules that are already fitted.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/threads.h"
#include "../cell_loops.h"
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
        sparse_(fitted.scale == Scale::kSparse || (fitted.scale == Scale::kNone && table.sparse.isUsed())),
        keepsIndices_(fitted.transposeRows == 0 && !sparse_),
        threads_(request.threads) {
    for (size_t i = 0; i < rules_.size(); ++i) {
      const ColumnRule& rule = rules_[i];
      if (rule.isNumeric()) readNumbers(i, fitted, request);
      if (rule.role == ColumnRule::kCategory) placeCategories(i, fitted);
      if (rule.lookup.width > 0) findLines(i);
      if (rule.features() == 0) continue;
      rich_ = rich_ || rule.ramps || rule.lookup.width > 0;
      plain_ = plain_ && rule.isNumeric() && !rule.marksMissing && !rule.isBounded() &&
               table.columns[positions_[i]].wide.empty() && !table.sparse.isUsed();
    }
    for (size_t i = 0; i < slots_.size(); ++i) slots_[i] = fitted.slotOf(i, slots_.size());
  }

  // What a reader of the results should know: these did not occur in training.
  const Notes& surprises() const { return surprises_; }

  int threads() const { return threads_; }

  // With `last`, the table is not needed afterwards, and may give up its cells.
  Dataset encode(const Rows& rows, bool last) {
    Dataset data;
    data.rows = int(rows.size());
    data.features = int(slots_.size());
    const bool floats = rich_ || table_.dense.index() == 1;
    if (sparse_) {
      data.cells = floats ? Cells(encodeEntries<float>(rows, data.sparse))
                          : Cells(encodeEntries<double>(rows, data.sparse));
      return data;
    }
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
    data.cells = floats ? Cells(encodeAs<float>(rows, data)) : Cells(encodeAs<double>(rows, data));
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
    return areAllWithin(table_.dense, limits::kLargestValue, threads_);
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
    std::vector<uint8_t>& all = std::get<0>(table_.dense).writable();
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
    std::vector<Stored> cells = largeVector<Stored>(rows.size() * width);
    forEachInOrder(threadsForCells(cells.size(), threads_), ceilDiv(rows.size(), kBlockRows),
                   [&](size_t block) {
                     const size_t end = std::min(rows.size(), (block + 1) * kBlockRows);
                     for (size_t i = 0, cell = 0; i < rules_.size(); cell += cellsOf(rules_[i++])) {
                       for (size_t at = block * kBlockRows; at < end; ++at)
                         encodeCell(i, rows[at], cell, cells.data() + at * width);
                     }
                   });
    return cells;
  }

  // Most rules make a zero of a zero, so only their other cells are visited. The rest are encoded in every
  // row. A lookup's features are entries even where they are zero, since TargetEncoding writes over them.
  template <class Stored>
  std::vector<Stored> encodeEntries(const Rows& rows, SparseIndex& index) const {
    struct Place {
      size_t rule;
      size_t feature;
    };
    std::vector<std::optional<Place>> ofColumn(table_.width());
    std::vector<Place> inEveryRow;
    for (size_t i = 0, feature = 0; i < rules_.size(); feature += rules_[i++].features()) {
      const ColumnRule& rule = rules_[i];
      if (rule.features() == 0) continue;
      if (rule.isNumeric() && rule.bounded(0) == 0 && !rule.ramps && rule.cycles.empty() &&
          rule.lookup.width == 0) {
        ofColumn[positions_[i]] = {i, feature};
      } else {
        inEveryRow.push_back({i, feature});
      }
    }
    std::vector<Stored> whole(slots_.size());  // one row, which is all zeros between rows
    std::vector<Stored> values;
    index.endRow();
    for (const size_t row : rows) {
      const auto first = ptrdiff_t(index.columns.size());
      const auto encodeRule = [&](const Place& place) {
        encodeCell(place.rule, row, place.feature, whole.data());
        const ColumnRule& rule = rules_[place.rule];
        for (size_t i = 0, count = rule.features(); i < count; ++i) {
          const size_t slot = slots_[place.feature + i];
          if (whole[slot] != 0 || i + rule.lookup.width >= count) index.columns.push_back(int(slot));
        }
      };
      table_.forEachNonzero(row, [&](size_t column, double /*cell*/) {
        if (ofColumn[column]) encodeRule(*ofColumn[column]);
      });
      for (const Place& place : inEveryRow) encodeRule(place);
      std::sort(index.columns.begin() + first, index.columns.end());
      for (auto slot = index.columns.begin() + first; slot != index.columns.end(); ++slot)
        values.push_back(std::exchange(whole[*slot], 0));
      index.endRow();
    }
    return values;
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
  bool sparse_;                           // the rows are to be stored as their entries
  bool keepsIndices_;                     // of categories. Transposing would scatter their one-hot features
  int threads_;
  bool plain_ = true;  // every feature is a cell of the table's `dense`
  bool rich_ = false;  // some rule has ramps or a lookup
  Notes surprises_;
};

}  // namespace mlp
