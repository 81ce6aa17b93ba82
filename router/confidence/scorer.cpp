#include "router/confidence/scorer.h"

#include <algorithm>
#include <cmath>

namespace nopal::router {
namespace {

constexpr double kSteps = 1e6;

// Lists and code repeat a line or so with good reason. A loop goes on.
double trust_after_repeat(std::size_t tokens) {
  constexpr double kHarmless = 24, kLoop = 96;
  return std::clamp((kLoop - tokens) / (kLoop - kHarmless), 0.0, 1.0);
}

}  // namespace

Probe::Reading Probe::read(std::span<const float> states) const {
  double value = 0, squares = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const float units = (states[i] - means[i]) * scales[i];
    value += units * weights[i];
    squares += units * units;
  }
  return {value, weights.empty() ? 0 : squares / weights.size()};
}

double Scorer::confidence(double doubt, std::span<const float> states, std::size_t longest_repeat) const {
  double chance = std::exp(-doubt);
  if (is_fitted()) {
    // A probe says little about a kind of question that it has not seen, while doubt means much the same everywhere.
    const auto [value, novelty] = probe.read(states);
    const double say = std::clamp(2 - novelty / familiar_novelty, 0.0, 1.0);
    chance = 1 / (1 + std::exp(-std::lerp(without_probe.at(doubt, 0), with_probe.at(doubt, value), say)));
  }
  return std::max(0.0, std::min(std::round(chance * trust_after_repeat(longest_repeat) * kSteps), kSteps - 1)) / kSteps;
}

bool Scorer::is_hopeless(const Evidence& evidence, double threshold) const {
  // Past its window a fitted confidence can only fall. An unfitted one is a mean, which seldom recovers this much.
  constexpr std::size_t kTokensOfGrace = 32;
  constexpr double kShareBeyondRecovery = 0.7;
  if (threshold == 0 || evidence.tokens() < (is_fitted() ? window : kTokensOfGrace)) return false;
  return confidence(evidence) < (is_fitted() ? threshold : kShareBeyondRecovery * threshold);
}

double next_confidence(double confidence) { return (std::round(confidence * kSteps) + 1) / kSteps; }

}  // namespace nopal::router
