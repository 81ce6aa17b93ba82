#include "router/confidence/report.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "router/confidence/scorer.h"

namespace nopal::router {
namespace {

template <class Filter>
std::vector<double> sorted_confidences(Outcomes outcomes, Filter filter,
                                       double Outcome::* score = &Outcome::confidence) {
  std::vector<double> values;
  for (const Outcome& outcome : outcomes) {
    if (filter(outcome)) values.push_back(outcome.*score);
  }
  std::ranges::sort(values);
  return values;
}

bool is_wrong(const Outcome& outcome) { return !outcome.is_right; }

struct Placement {
  double mean;
  double variance_of_mean;
};

// The share of `others` that lie below each of `values`, with ties counting half.
Placement place(const std::vector<double>& values, const std::vector<double>& others) {
  double sum = 0, squares = 0;
  for (const double value : values) {
    const auto ties = std::ranges::equal_range(others, value);
    const double share = (ties.begin() - others.begin() + ties.size() / 2.0) / others.size();
    sum += share;
    squares += share * share;
  }
  const double count = values.size(), mean = sum / count;
  return {mean, std::max(0.0, squares / count - mean * mean) / (count - 1)};
}

}  // namespace

std::optional<Estimate> auroc(Outcomes outcomes, double Outcome::* score) {
  const auto right = sorted_confidences(outcomes, std::not_fn(is_wrong), score);
  const auto wrong = sorted_confidences(outcomes, is_wrong, score);
  if (right.size() < 2 || wrong.size() < 2) return {};
  const auto [area, variance] = place(right, wrong);
  const double margin = 1.96 * std::sqrt(variance + place(wrong, right).variance_of_mean);
  return Estimate{area, std::max(0.0, area - margin), std::min(1.0, area + margin)};
}

double calibration_error(Outcomes outcomes) {
  std::array<double, 10> gaps{};
  for (const Outcome& outcome : outcomes) {
    gaps[std::min<std::size_t>(outcome.confidence * gaps.size(), gaps.size() - 1)] +=
        outcome.confidence - outcome.is_right;
  }
  return std::accumulate(gaps.begin(), gaps.end(), 0.0, [](double sum, double gap) { return sum + std::abs(gap); }) /
         outcomes.size();
}

OperatingPoint operating_point(Outcomes outcomes, double threshold) {
  const auto share = [&](auto test) {
    return static_cast<double>(std::ranges::count_if(outcomes, test)) / outcomes.size();
  };
  const auto is_kept = [&](const Outcome& outcome) { return outcome.confidence >= threshold; };
  const double rate = share(std::not_fn(is_kept));
  return {threshold, rate, share([&](const Outcome& outcome) { return is_kept(outcome) && !outcome.is_right; }),
          share([&](const Outcome& outcome) { return is_kept(outcome) ? outcome.is_right : outcome.cloud_is_right; }),
          std::lerp(share(&Outcome::is_right), share(&Outcome::cloud_is_right), rate)};
}

std::vector<OperatingPoint> handoff_curve(Outcomes outcomes) {
  constexpr int kSteps = 10;
  std::vector<OperatingPoint> curve;
  for (int step = 0; step <= kSteps; ++step) {
    curve.push_back(
        operating_point(outcomes, threshold_for_handoff_rate(outcomes, static_cast<double>(step) / kSteps)));
  }
  return curve;
}

double threshold_for_handoff_rate(Outcomes outcomes, double most) {
  const auto all = sorted_confidences(outcomes, [](const Outcome&) { return true; });
  const auto handed_off = static_cast<std::size_t>(most * all.size() + 1e-9);
  return handed_off == 0 ? 0 : handed_off == all.size() ? 1 : all[handed_off];
}

// Clopper and Pearson's bound. The error only grows as the threshold falls, so looking at every threshold costs
// nothing.
double threshold_for_error(Outcomes outcomes, double most) {
  if (most >= 1) return 0;
  const auto wrong = sorted_confidences(outcomes, is_wrong);
  const double count = outcomes.size();
  double threshold = 1, chance_of_so_few = 0, log_chance = count * std::log1p(-most);
  for (std::size_t kept = 0; kept <= wrong.size(); ++kept) {
    chance_of_so_few += std::exp(log_chance);
    if (chance_of_so_few > 1 - kGuaranteeLevel) break;
    threshold = kept == wrong.size() ? 0 : next_confidence(wrong[wrong.size() - 1 - kept]);
    log_chance += std::log((count - kept) / (kept + 1) * most / (1 - most));
  }
  return threshold;
}

}  // namespace nopal::router
