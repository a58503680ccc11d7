// L-BFGS, as an engine whose step is one iteration over all the rows.
//
// Another engine gives the loss and its gradient, a piece of the rows at a time. The rest is done here, in
// float64 and in a fixed order, so every device gives the same bits. The constants are those of SciPy's
// L-BFGS-B, which scikit-learn calls.

#include <algorithm>
#include <cmath>
#include <deque>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/isa.h"
#include "divergence.h"
#include "engines.h"
#include "progress.h"

namespace mlp {
namespace lbfgs {

using Vector = std::vector<double>;

// Sixteen running sums, whatever the width of the CPU's vectors.
inline double dot(const double* a, const double* b, size_t count) {
  constexpr size_t kSums = 16;
  double total = 0;
  runWithFma([&]() MLP_INLINE_LAMBDA {
    double sums[kSums] = {};
    const size_t whole = count - count % kSums;
    for (size_t at = 0; at < whole; at += kSums) {
      for (size_t i = 0; i < kSums; ++i) sums[i] = exact::fma(a[at + i], b[at + i], sums[i]);
    }
    for (size_t at = whole; at < count; ++at) total = exact::fma(a[at], b[at], total);
    for (const double sum : sums) total += sum;
  });
  return total;
}

inline double dot(const Vector& a, const Vector& b) { return dot(a.data(), b.data(), a.size()); }

// to += factor x from.
inline void addScaled(double* __restrict__ to, double factor, const double* __restrict__ from, size_t count) {
  runWithFma([=]() MLP_INLINE_LAMBDA {
    for (size_t i = 0; i < count; ++i) to[i] = exact::fma(factor, from[i], to[i]);
  });
}

inline Vector plus(Vector to, double factor, const Vector& from) {
  addScaled(to.data(), factor, from.data(), to.size());
  return to;
}

struct Point {
  Vector weights;
  Vector gradient{};     // of the objective
  double loss = 0;       // the engine's
  double objective = 0;  // what is minimised: that loss, scaled as the recipe says, and the penalty
};

// A point on the line that is searched.
struct Probe {
  double length;
  double objective;
  double slope;
};

// Where the cubic through two probes is lowest, kept a tenth of their distance away from each.
inline double lowestBetween(const Probe& a, const Probe& b) {
  const double width = b.length - a.length;
  const double bend = exact::fma(3.0, (a.objective - b.objective) / width, a.slope + b.slope);
  const double root =
      std::copysign(exact::sqrt(exact::fma(bend, bend, -exact::mul(a.slope, b.slope))), width);
  const double share = 1 - (b.slope + root - bend) / (b.slope - a.slope + root + root);
  const double otherwise = std::isfinite(b.objective) ? 0.5 : 0.1;
  return exact::fma(std::isnan(share) ? otherwise : std::clamp(share, 0.1, 0.9), width, a.length);
}

class Minimizer {
 public:
  Minimizer(const Job& job, int model, const EngineStart& start)
      : network_(job.network), recipe_(job.recipes[model]), rows_(job.rows()) {
    const Job pieces = gradientJob(job, model);
    engine_ = start(pieces);
    pieceRows_ = pieces.batch();
  }

  const Engine& engine() const { return *engine_; }
  const Vector& weights() const { return now_.weights; }
  Ending ending() const { return ending_; }

  void load(const Vector& weights) {
    now_ = {weights};
    history_.clear();
    evaluations_ = 0;
    ending_ = Ending::kNone;
  }

  // Returns the loss afterwards.
  double iterate() {
    if (now_.gradient.empty()) now_ = evaluate(std::move(now_.weights));
    if (ending_ != Ending::kNone || !std::isfinite(now_.objective)) return now_.loss;
    std::optional<Point> next = search(direction());
    if (!next && !history_.empty()) {  // the curvature that was gathered misleads
      history_.clear();
      next = search(direction());
    }
    if (!next) {
      ending_ = Ending::kConverged;
      return now_.loss;
    }
    remember(*next);
    constexpr double kLeastGain = 2.220446049250313e-9;
    const double scale = std::max({std::fabs(now_.objective), std::fabs(next->objective), 1.0});
    const bool level = recipe_.tolerance != 0 && (now_.objective - next->objective) / scale <= kLeastGain;
    now_ = std::move(*next);
    if (level || largestMagnitude(now_.gradient) <= recipe_.tolerance) ending_ = Ending::kConverged;
    if (evaluations_ > recipe_.evaluations) ending_ = Ending::kEvaluations;
    return now_.loss;
  }

 private:
  // What one iteration showed of the curvature.
  struct Pair {
    Vector move;       // of the weights
    Vector change;     // of the gradient
    double curvature;  // their product
  };

  Point evaluate(Vector weights) {
    ++evaluations_;
    Point point{std::move(weights)};
    engine_->load(0, {point.weights, {}, {}});
    int rowsLeft = rows_;
    for (const double loss : engine_->run(0, ceilDiv(rows_, pieceRows_))) {
      point.loss = exact::fma(loss, double(std::min(rowsLeft, pieceRows_)) / rows_, point.loss);
      rowsLeft -= pieceRows_;
    }
    point.gradient = engine_->save(0).firstMoment;
    const double penalty = recipe_.penalty(rows_);
    for (int index = 0; index < network_.layerCount(); ++index) {
      const Layer layer = network_.layer(index);
      addScaled(&point.gradient[layer.weightsAt], penalty, &point.weights[layer.weightsAt],
                layer.biasAt - layer.weightsAt);
    }
    point.objective = exact::fma(penalty / 2, squaredWeights(network_, point.weights),
                                 exact::mul(recipe_.gradientScale(), point.loss));
    return point;
  }

  void remember(const Point& next) {
    constexpr size_t kMostPairs = 10;
    Pair pair{plus(next.weights, -1, now_.weights), plus(next.gradient, -1, now_.gradient), 0};
    pair.curvature = dot(pair.move, pair.change);
    if (!(pair.curvature > exact::mul(-2.2e-16, dot(pair.move, now_.gradient)))) return;
    if (history_.size() == kMostPairs) history_.pop_front();
    history_.push_back(std::move(pair));
  }

  // The two-loop recursion: minus the gradient, times the inverse Hessian as the history has it. With no
  // history, a step of length 1 downhill.
  Vector direction() const {
    Vector way = now_.gradient;
    Vector shares(history_.size());
    for (size_t i = history_.size(); i-- > 0;) {
      shares[i] = dot(history_[i].move, way) / history_[i].curvature;
      way = plus(std::move(way), -shares[i], history_[i].change);
    }
    const double scale =
        history_.empty() ? 1 / exact::sqrt(dot(way, way))
                         : history_.back().curvature / dot(history_.back().change, history_.back().change);
    for (double& value : way) value *= -scale;
    for (size_t i = 0; i < history_.size(); ++i) {
      const double share = dot(history_[i].change, way) / history_[i].curvature;
      way = plus(std::move(way), -shares[i] - share, history_[i].move);
    }
    return way;
  }

  // A point that meets the strong Wolfe conditions; failing that the lowest that was found; or none.
  std::optional<Point> search(const Vector& way) {
    constexpr int kMostProbes = 20;
    constexpr double kLeastFall = 1e-3, kMostSlope = 0.9;  // as shares of the first slope
    const Probe first{0, now_.objective, dot(now_.gradient, way)};
    std::optional<Point> lowest;
    Probe low = first;
    std::optional<Probe> high;  // once there is one, a minimum lies between it and `low`
    for (int probes = 0; probes < kMostProbes && first.slope < 0; ++probes) {
      const double length = high ? lowestBetween(low, *high) : probes == 0 ? 1 : 4 * low.length;
      Point point = evaluate(plus(now_.weights, length, way));
      const Probe probe{length, point.objective, dot(point.gradient, way)};
      const double enough = exact::fma(exact::mul(kLeastFall, length), first.slope, first.objective);
      if (!(probe.objective <= enough && probe.objective < low.objective)) {
        high = probe;
        continue;
      }
      if (std::fabs(probe.slope) <= exact::mul(-kMostSlope, first.slope)) return point;
      if ((probe.slope > 0) == (!high || high->length > low.length)) high = low;
      low = probe;
      lowest = std::move(point);
    }
    return lowest;
  }

  Network network_;
  Recipe recipe_;
  int rows_;
  std::unique_ptr<Engine> engine_;
  int pieceRows_ = 0;
  Point now_;  // has no gradient before the first iteration
  std::deque<Pair> history_;
  int evaluations_ = 0;
  Ending ending_ = Ending::kNone;
};

class LbfgsEngine : public Engine {
 public:
  LbfgsEngine(const Job& job, const EngineStart& start) : retired_(job.models()) {
    for (int model = 0; model < job.models(); ++model) models_.emplace_back(job, model, start);
  }

  EngineKind kind() const override { return models_.front().engine().kind(); }
  const char* variant() const override { return models_.front().engine().variant(); }
  int briefSteps() const override { return 1; }
  TrainingState save(int model) override { return {models_[model].weights(), {}, {}}; }
  void setRate(int /*model*/, double /*rate*/) override {}  // the line search finds each step's length
  Ending ending(int model) const override { return models_[model].ending(); }
  void retire(int model) override { retired_[model] = true; }

  void load(int model, const TrainingState& state) override {
    models_[model].load(state.weights);
    retired_[model] = false;
  }

  std::vector<double> run(int64_t /*first*/, int count) override {
    std::vector<double> losses(models_.size() * count);
    for (size_t at = 0; at < losses.size(); ++at) {
      if (!retired_[at / count]) losses[at] = models_[at / count].iterate();
    }
    return losses;
  }

 private:
  std::deque<Minimizer> models_;
  std::vector<bool> retired_;
};

}  // namespace lbfgs

double squaredWeights(const Network& network, const std::vector<double>& weights) {
  double sum = 0;
  for (int index = 0; index < network.layerCount(); ++index) {
    const Layer layer = network.layer(index);
    sum += lbfgs::dot(&weights[layer.weightsAt], &weights[layer.weightsAt], layer.biasAt - layer.weightsAt);
  }
  return sum;
}

Job gradientJob(const Job& job, int model) {
  Job pieces{job.data, job.network, {job.recipes[model]}};
  // Few rows suit a CPU's caches. But each piece goes through all the weights, which a wide input makes the
  // larger cost, above all if it is sparse.
  const int inputs = job.network.inputs();
  pieces.recipes[0].batch = inputs <= 2048 ? 256 : std::clamp((1 << 28) / inputs, 256, 4096);
  pieces.recipes[0].shuffle = Shuffle::kNever;
  return pieces;
}

std::unique_ptr<Engine> makeLbfgsEngine(const Job& job, const EngineStart& start) {
  return std::make_unique<lbfgs::LbfgsEngine>(job, start);
}

}  // namespace mlp
