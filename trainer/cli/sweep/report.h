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

#include "../../api/training.h"
#include "../options/grid.h"
#include "../options/options.h"
#include "../report/plots.h"
#include "../../api/report/scores.h"
#include "../report/tables.h"

namespace mlp::cli {

class SweepReport {
 public:
  SweepReport(const SweepGrid& grid, std::vector<Outcome> records, const TrainingData& data, Metric metric)
      : grid_(grid),
        records_(std::move(records)),
        preprocessing_(data.preprocessing),
        metric_(metric == Metric::kAuto ? usualMetric(preprocessing_) : metric),
        tested_(data.test.rows > 0),
        ranks_(records_.size()) {
    for (int model = 0; model < grid.size; ++model) {
      if (records_[model].ok()) ranking_.push_back(model);
    }
    // Never by the test rows. A tie goes to the lower loss, and then to the earlier model.
    std::stable_sort(ranking_.begin(), ranking_.end(), [&](int a, int b) {
      const Score& first = records_[a].validation;
      const Score& second = records_[b].validation;
      return std::pair(badness(valueOf(first, metric_)), first.loss) <
             std::pair(badness(valueOf(second, metric_)), second.loss);
    });
    for (size_t place = 0; place < ranking_.size(); ++place) ranks_[ranking_[place]] = int(place) + 1;
    gatherSettings();
  }

  bool anyFinished() const { return !ranking_.empty(); }
  int best() const { return ranking_.front(); }

  std::string csv() const {
    std::string text;
    for (int model = 0; model < grid_.size; ++model) {
      TextRow header;
      TextRow cells;
      const Json row = modelRow(model, false);
      for (const auto& [key, value] : row.members()) {
        header.push_back(key);
        cells.push_back(value.isString() ? value.asString() : value.isNull() ? "" : value.dump());
      }
      text += (model == 0 ? csvLine(header) + '\n' : "") + csvLine(cells) + '\n';
    }
    return text;
  }

  std::string summary() const {
    const std::string metric = kMetricNames[int(metric_)];
    std::vector<TextRow> table{{"setting", "models", "diverged", "validation " + metric}};
    if (tested_) table.front().push_back("test " + metric);
    for (const Setting& setting : settings_) {
      table.push_back({abridged(setting.flags, 200), std::to_string(setting.models),
                       std::to_string(setting.diverged()), spreadText(metric_, setting.validation)});
      if (tested_) table.back().push_back(spreadText(metric_, setting.test));
    }
    if (!anyFinished()) return alignedTable(table);
    const Outcome& record = records_[best()];
    return alignedTable(table) + format("\nbest: model %d, ", best() + 1) +
           abridged(grid_.flags(best(), true), 200) + ": validation " + metric + " " +
           metricText(metric_, valueOf(record.validation, metric_)) +
           (tested_ ? ", test " + metricText(metric_, valueOf(record.test, metric_)) : "");
  }

  void addTo(Json& json) const {
    Json settings = Json::array();
    for (const Setting& setting : settings_) {
      Json row = Json::object(
          {{"flags", setting.flags}, {"models", setting.models}, {"diverged", setting.diverged()}});
      const auto add = [&](const std::string& split, const std::vector<double>& scores) {
        const auto [mean, deviation] = meanAndDeviation(scores);
        row.set(split + kMetricNames[int(metric_)] + "_mean", mean)
            .set(split + kMetricNames[int(metric_)] + "_std", deviation);
      };
      add("validation_", setting.validation);
      if (tested_) add("test_", setting.test);
      settings.push(std::move(row));
    }
    Json models = Json::array();
    for (int model = 0; model < grid_.size; ++model) models.push(modelRow(model));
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
                                  : format("%d models, the best setting first", grid_.size);
    return comparisonSvg(lines, title, std::string("validation ") + kMetricNames[int(metric_)]);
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
    return std::isnan(metric) ? HUGE_VAL : higherIsBetter(metric_) ? -metric : metric;
  }

  void gatherSettings() {
    std::map<std::string, size_t> places;
    for (int model = 0; model < grid_.size; ++model) {
      const auto [place, fresh] = places.emplace(grid_.flags(model, false), settings_.size());
      if (fresh) settings_.push_back({place->first, 0, {}, {}});
      Setting& setting = settings_[place->second];
      ++setting.models;
      if (!records_[model].ok()) continue;
      setting.validation.push_back(valueOf(records_[model].validation, metric_));
      setting.test.push_back(valueOf(records_[model].test, metric_));
    }
    std::stable_sort(settings_.begin(), settings_.end(), [&](const Setting& a, const Setting& b) {
      return badness(meanAndDeviation(a.validation).first) < badness(meanAndDeviation(b.validation).first);
    });
  }

  // results.csv has a further measure only if it ranks.
  Json modelRow(int model, bool everyMeasure = true) const {
    const Outcome& record = records_[model];
    Json row = Json::object({{"model", model + 1}});
    const std::vector<std::string> values = grid_.values(model);
    for (size_t axis = 0; axis < values.size(); ++axis)
      row.set(keyOfFlag(grid_.axes[axis].flag), values[axis]);
    const auto number = [](double value) { return std::isfinite(value) ? Json(value) : Json(); };
    const auto add = [&](const std::string& split, const Score& score) {
      row.set(split + "loss", number(score.loss))
          .set(split + metricKey(preprocessing_), number(score.metric));
      for (const auto& [key, value] : moreMeasures(preprocessing_, score)) {
        if (everyMeasure || key == kMetricNames[int(metric_)]) row.set(split + key, number(value));
      }
      if (metric_ == Metric::kR2) row.set(split + "r2", number(score.r2));
    };
    row.set("status", record.ok() ? "ok" : "diverged")
        .set("rank", record.ok() ? Json(ranks_[model]) : Json());
    row.set("epochs_run", record.epochs).set("train_loss", number(record.trainLoss));
    add("validation_", record.validation);
    if (tested_) add("test_", record.test);
    return row.set("diverged_at_step", record.ok() ? Json() : Json(record.divergedAt));
  }

  const SweepGrid& grid_;
  std::vector<Outcome> records_;
  const Preprocessing& preprocessing_;
  Metric metric_;  // that ranks
  bool tested_;
  std::vector<int> ranking_;  // the models that did not diverge, the best first
  std::vector<int> ranks_;    // each model's place there, from 1
  std::vector<Setting> settings_;
};

}  // namespace mlp::cli
