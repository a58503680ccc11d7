// A finished sweep's ranking, results.csv and summary. They depend on its records alone.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "../data/load.h"
#include "plots.h"
#include "scores.h"
#include "sweep_folder.h"
#include "sweep_grid.h"
#include "tables.h"

namespace mlp {

// The mean and the sample standard deviation; NaN where there are too few values.
inline std::pair<double, double> meanAndDeviation(const std::vector<double>& values) {
  const auto count = double(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares = exact::fma(value - mean, value - mean, squares);
  return {mean, count > 1 ? std::sqrt(squares / (count - 1)) : NAN};
}

class SweepReport {
 public:
  SweepReport(const SweepGrid& grid, std::vector<SweepRecord> records, const TrainingData& data)
      : grid_(grid),
        records_(std::move(records)),
        preprocessing_(data.preprocessing),
        tested_(data.test.rows > 0),
        ranks_(records_.size()) {
    for (int model = 0; model < grid.size(); ++model) {
      if (records_[model].ok()) ranking_.push_back(model);
    }
    // Never by the test rows. A tie goes to the lower loss, and then to the earlier model.
    std::stable_sort(ranking_.begin(), ranking_.end(), [&](int a, int b) {
      const Score& first = records_[a].validation;
      const Score& second = records_[b].validation;
      return std::pair(badness(first.metric), first.loss) < std::pair(badness(second.metric), second.loss);
    });
    for (size_t place = 0; place < ranking_.size(); ++place) ranks_[ranking_[place]] = int(place) + 1;
    gatherSettings();
  }

  bool anyFinished() const { return !ranking_.empty(); }
  int best() const { return ranking_.front(); }

  std::string csv() const {
    std::string text;
    for (int model = 0; model < grid_.size(); ++model) {
      TextRow header;
      TextRow cells;
      const Json row = modelRow(model);
      for (const auto& [key, value] : row.members()) {
        header.push_back(key);
        cells.push_back(value.isString() ? value.asString() : value.isNull() ? "" : value.dump());
      }
      text += (model == 0 ? csvLine(header) + '\n' : "") + csvLine(cells) + '\n';
    }
    return text;
  }

  std::string summary() const {
    const std::string metric = metricKey(preprocessing_);
    std::vector<TextRow> table{{"setting", "models", "diverged", "validation " + metric}};
    if (tested_) table.front().push_back("test " + metric);
    for (const Setting& setting : settings_) {
      table.push_back({abridged(setting.flags, 200), std::to_string(setting.models),
                       std::to_string(setting.diverged()), spreadText(setting.validation)});
      if (tested_) table.back().push_back(spreadText(setting.test));
    }
    if (!anyFinished()) return alignedTable(table);
    const SweepRecord& record = records_[best()];
    return alignedTable(table) + format("\nbest: model %d, ", best() + 1) +
           abridged(grid_.flags(best(), true), 200) + ": validation " + metric + " " +
           metricText(preprocessing_, record.validation.metric) +
           (tested_ ? ", test " + metricText(preprocessing_, record.test.metric) : "");
  }

  void addTo(Json& json) const {
    Json settings = Json::array();
    for (const Setting& setting : settings_) {
      Json row = Json::object(
          {{"flags", setting.flags}, {"models", setting.models}, {"diverged", setting.diverged()}});
      const auto add = [&](const std::string& split, const std::vector<double>& scores) {
        const auto [mean, deviation] = meanAndDeviation(scores);
        row.set(split + metricKey(preprocessing_) + "_mean", mean)
            .set(split + metricKey(preprocessing_) + "_std", deviation);
      };
      add("validation_", setting.validation);
      if (tested_) add("test_", setting.test);
      settings.push(std::move(row));
    }
    Json models = Json::array();
    for (int model = 0; model < grid_.size(); ++model) models.push(modelRow(model));
    json.set("best", anyFinished() ? modelRow(best()) : Json())
        .set("settings", std::move(settings))
        .set("models", std::move(models));
  }

  std::string plot() const {
    constexpr size_t kMostLines = 40;
    std::vector<SettingScores> lines;
    for (size_t i = 0; i < std::min(settings_.size(), kMostLines); ++i) {
      const auto [mean, deviation] = meanAndDeviation(settings_[i].validation);
      lines.push_back(
          {settings_[i].flags, settings_[i].validation, mean, std::isnan(deviation) ? 0 : deviation});
    }
    const std::string title = lines.size() < settings_.size()
                                  ? format("The best %zu of %zu settings", lines.size(), settings_.size())
                                  : format("%d models, the best setting first", grid_.size());
    return comparisonSvg(lines, title, "validation " + metricKey(preprocessing_));
  }

 private:
  // The models that differ only in their seed, and the scores of those that did not diverge.
  struct Setting {
    std::string flags;
    size_t models = 0;
    std::vector<double> validation;
    std::vector<double> test;

    size_t diverged() const { return models - validation.size(); }
  };

  double badness(double metric) const {
    return std::isnan(metric) ? HUGE_VAL : preprocessing_.classifies() ? -metric : metric;
  }

  void gatherSettings() {
    std::map<std::string, size_t> places;
    for (int model = 0; model < grid_.size(); ++model) {
      const auto [place, fresh] = places.emplace(grid_.flags(model, false), settings_.size());
      if (fresh) settings_.push_back({place->first, 0, {}, {}});
      Setting& setting = settings_[place->second];
      ++setting.models;
      if (!records_[model].ok()) continue;
      setting.validation.push_back(records_[model].validation.metric);
      setting.test.push_back(records_[model].test.metric);
    }
    std::stable_sort(settings_.begin(), settings_.end(), [&](const Setting& a, const Setting& b) {
      return badness(meanAndDeviation(a.validation).first) < badness(meanAndDeviation(b.validation).first);
    });
  }

  std::string spreadText(const std::vector<double>& scores) const {
    if (scores.empty()) return "-";
    const auto [mean, deviation] = meanAndDeviation(scores);
    if (scores.size() == 1) return metricText(preprocessing_, mean);
    return metricText(preprocessing_, mean) + (preprocessing_.classifies()
                                                   ? format(" +- %.2f", 100 * deviation)
                                                   : format(" +- %.3g", deviation));
  }

  Json modelRow(int model) const {
    const SweepRecord& record = records_[model];
    Json row = Json::object({{"model", model + 1}});
    const std::vector<std::string> values = grid_.values(model);
    for (size_t axis = 0; axis < values.size(); ++axis)
      row.set(keyOfFlag(grid_.axes()[axis].flag), values[axis]);
    const auto number = [](double value) { return std::isfinite(value) ? Json(value) : Json(); };
    const auto add = [&](const std::string& split, const Score& score) {
      row.set(split + "loss", number(score.loss))
          .set(split + metricKey(preprocessing_), number(score.metric));
    };
    row.set("status", record.ok() ? "ok" : "diverged")
        .set("rank", record.ok() ? Json(ranks_[model]) : Json());
    row.set("epochs_run", record.epochs).set("train_loss", number(record.trainLoss));
    add("validation_", record.validation);
    if (tested_) add("test_", record.test);
    return row.set("diverged_at_step", record.ok() ? Json() : Json(record.divergedAt));
  }

  const SweepGrid& grid_;
  std::vector<SweepRecord> records_;
  const Preprocessing& preprocessing_;
  bool tested_;
  std::vector<int> ranking_;  // the models that did not diverge, the best first
  std::vector<int> ranks_;    // each model's place there, from 1
  std::vector<Setting> settings_;
};

}  // namespace mlp
