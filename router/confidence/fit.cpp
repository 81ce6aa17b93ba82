// Ridge regressions on the states, and then for each kind of request a logistic one that weighs their readings against
// doubt. That sees only readings of examples that the ridge did not, or it would trust the probe too much.
#include "router/confidence/fit.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "support/error.h"

namespace nopal::router {
namespace {

using Vector = std::vector<float>;

constexpr std::size_t kFolds = 5;
// For each dimension. There are more of those than examples, and a weaker penalty also generalises worse to other
// questions.
constexpr float kRidge = 3, kRidgeOfKinds = 1;

float dot(const Vector& a, const Vector& b) { return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.F); }

void add_scaled(Vector& sum, float factor, const Vector& other) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * other[i];
}

// Sets the probe's means and scales, and returns the states in those units.
std::vector<Vector> standardise(std::span<const Example> examples, Probe& probe) {
  constexpr float kMinVariance = 1e-8F;
  const std::size_t width = examples[0].states.size();
  const float share = 1.F / examples.size();
  probe.means = probe.scales = Vector(width);
  for (const Example& example : examples) add_scaled(probe.means, share, example.states);
  std::vector<Vector> rows;
  for (const Example& example : examples) {
    Vector& row = rows.emplace_back(example.states);
    add_scaled(row, -1, probe.means);
    for (std::size_t i = 0; i < width; ++i) probe.scales[i] += share * row[i] * row[i];
  }
  for (float& scale : probe.scales) scale = scale > kMinVariance ? 1 / std::sqrt(scale) : 0;
  for (Vector& row : rows) std::ranges::transform(row, probe.scales, row.begin(), std::multiplies());
  return rows;
}

// By conjugate gradients, on the rows that are not in `fold`.
Vector solve_ridge(const std::vector<Vector>& rows, const Vector& targets, float ridge, std::size_t fold) {
  constexpr int kMaxSteps = 100;
  constexpr float kTolerance = 1e-5F;
  const std::size_t width = rows[0].size();
  Vector weights(width), residual(width);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i % kFolds != fold) add_scaled(residual, targets[i], rows[i]);
  }
  Vector direction = residual;
  float error = dot(residual, residual);
  const float small_enough = kTolerance * error;
  for (int step = 0; step < kMaxSteps && error > small_enough; ++step) {
    Vector image(width);
    add_scaled(image, ridge * width, direction);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i % kFolds != fold) add_scaled(image, dot(rows[i], direction), rows[i]);
    }
    const float length = error / dot(direction, image), last_error = error;
    add_scaled(weights, length, direction);
    add_scaled(residual, -length, image);
    error = dot(residual, residual);
    for (std::size_t i = 0; i < width; ++i) direction[i] = residual[i] + error / last_error * direction[i];
  }
  return weights;
}

// The mean of the folds' own weights, so that its readings have the scale of those that it leaves in `readings`.
Vector cross_validate(const std::vector<Vector>& rows, const Vector& targets, std::vector<double>& readings) {
  Vector mean(rows[0].size());
  readings.resize(rows.size());
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    const Vector weights = solve_ridge(rows, targets, kRidge, fold);
    for (std::size_t i = fold; i < rows.size(); i += kFolds) readings[i] = dot(rows[i], weights);
    add_scaled(mean, 1.F / kFolds, weights);
  }
  return mean;
}

// 1 where the test holds and 0 elsewhere, less the mean.
template <class Test>
Vector centred_targets(std::span<const Example> examples, Test test) {
  const float mean = static_cast<float>(std::ranges::count_if(examples, test)) / examples.size();
  Vector targets;
  for (const Example& example : examples) targets.push_back((test(example) ? 1 : 0) - mean);
  return targets;
}

// An input of the logistic regression, in standard units.
struct Column {
  explicit Column(std::vector<double> raw) : values(std::move(raw)) {
    mean = std::reduce(values.begin(), values.end()) / values.size();
    for (double& value : values) value -= mean;
    const double variance = std::transform_reduce(values.begin(), values.end(), values.begin(), 0.0) / values.size();
    scale = variance > 1e-18 ? 1 / std::sqrt(variance) : 0;
    for (double& value : values) value *= scale;
  }

  std::vector<double> values;
  double mean;
  double scale;
};

// A standard normal prior on each slope, and a wider one on the bias, keep a few examples from giving certainty.
LogOdds fit_logistic(const std::vector<double>& rights, const Column& doubt, const Column& probe) {
  constexpr int kSteps = 500;
  // No curvature exceeds this, so every step descends.
  const double curvature = rights.size() / 2.0 + 1;
  LogOdds odds;
  for (int step = 0; step < kSteps; ++step) {
    LogOdds slope{odds.bias / 10, odds.per_doubt, odds.per_probe};
    for (std::size_t i = 0; i < rights.size(); ++i) {
      const double miss = 1 / (1 + std::exp(-odds.at(doubt.values[i], probe.values[i]))) - rights[i];
      slope = {slope.bias + miss, slope.per_doubt + miss * doubt.values[i], slope.per_probe + miss * probe.values[i]};
    }
    odds = {odds.bias - slope.bias / curvature, odds.per_doubt - slope.per_doubt / curvature,
            odds.per_probe - slope.per_probe / curvature};
  }
  return {odds.at(-doubt.mean * doubt.scale, -probe.mean * probe.scale), odds.per_doubt * doubt.scale,
          odds.per_probe * probe.scale};
}

}  // namespace

Scorer fit_scorer(std::span<const Example> examples, std::size_t window, std::size_t doubt_window, Reporter& reporter) {
  Scorer scorer{window, doubt_window, true};
  reporter.progress("fitting", 0, 1);
  std::vector<Vector> rows = standardise(examples, scorer.probe);
  const Vector targets = centred_targets(examples, [](const Example& example) { return example.is_right; });
  std::vector<double> answer_readings, prompt_readings;
  scorer.probe.weights = cross_validate(rows, targets, answer_readings);
  for (Vector& row : rows) row.resize(row.size() / 2);
  scorer.probe.prompt_weights = cross_validate(rows, targets, prompt_readings);

  std::set<std::string> names;
  for (const Example& example : examples) names.insert(example.kind);
  for (const std::string& name : names) {
    std::vector<double> rights, doubts, of_answers, of_prompts;
    for (std::size_t i = 0; i < examples.size(); ++i) {
      if (examples[i].kind != name) continue;
      rights.push_back(examples[i].is_right ? 1 : 0);
      doubts.push_back(log_doubt(examples[i].doubt));
      of_answers.push_back(answer_readings[i]);
      of_prompts.push_back(prompt_readings[i]);
    }
    const Vector members = centred_targets(examples, [&](const Example& example) { return example.kind == name; });
    scorer.kinds.push_back({name, static_cast<double>(rights.size()) / examples.size(),
                            solve_ridge(rows, members, kRidgeOfKinds, kFolds),
                            fit_logistic(rights, Column(std::vector<double>(rights.size())), Column(of_prompts)),
                            fit_logistic(rights, Column(doubts), Column(of_answers))});
    reporter.progress("fitting", static_cast<double>(scorer.kinds.size()), static_cast<double>(names.size()));
  }
  return scorer;
}

}  // namespace nopal::router
