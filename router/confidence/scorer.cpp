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

double logistic(double log_odds) { return 1 / (1 + std::exp(-log_odds)); }

// A ridge regression's reading is near 1 for a prompt of the kind, and near 0 for others.
double membership(const Probe& probe, const RequestKind& kind, std::span<const float> states) {
  return std::clamp(kind.share + probe.read(states, kind.weights).value, -10.0, 10.0);
}

// Each kind's chance, weighed by a softmax of the memberships.
template <class LogOddsOf>
double mix_kinds(const Scorer& scorer, std::span<const float> states, LogOddsOf log_odds_of) {
  constexpr double kSharpness = 8;
  double chance = 0, total = 0;
  for (const RequestKind& kind : scorer.kinds) {
    const double weight = std::exp(kSharpness * membership(scorer.probe, kind, states));
    chance += weight * logistic(log_odds_of(kind));
    total += weight;
  }
  return chance / total;
}

}  // namespace

double rounded_confidence(double chance) {
  return std::max(0.0, std::min(std::round(chance * kSteps), kSteps - 1)) / kSteps;
}

// The floor keeps a copied text, which has next to no doubt, from giving certainty.
double log_doubt(double doubt) { return std::log(doubt + 0.02); }

Probe::Reading Probe::read(std::span<const float> states, std::span<const float> with) const {
  double value = 0, squares = 0;
  for (std::size_t i = 0; i < with.size(); ++i) {
    const float units = (states[i] - means[i]) * scales[i];
    value += units * with[i];
    squares += units * units;
  }
  return {value, with.empty() ? 0 : squares / with.size()};
}

double Scorer::confidence(double doubt, std::span<const float> states, std::size_t longest_repeat) const {
  const Probe::Reading reading = probe.read(states, probe.weights);
  double chance = std::exp(-doubt);
  if (is_version_1()) {
    const double probe_weight = std::clamp(2 - reading.novelty / familiar_novelty, 0.0, 1.0);
    chance = logistic(std::lerp(without_probe.at(doubt, 0), with_probe.at(doubt, reading.value), probe_weight));
  } else if (is_fitted()) {
    chance = mix_kinds(*this, states,
                       [&](const RequestKind& kind) { return kind.after_answer.at(log_doubt(doubt), reading.value); });
  }
  return rounded_confidence(chance * trust_after_repeat(longest_repeat));
}

double Scorer::prompt_confidence(std::span<const float> states) const {
  const double value = probe.read(states, probe.prompt_weights).value;
  return rounded_confidence(
      mix_kinds(*this, states, [&](const RequestKind& kind) { return kind.after_prompt.at(0, value); }));
}

const RequestKind& Scorer::likeliest_kind(std::span<const float> states) const {
  return *std::ranges::max_element(kinds, {}, [&](const RequestKind& kind) { return membership(probe, kind, states); });
}

Verdict Scorer::verdict_on_prompt(const Evidence& evidence, double threshold) const {
  // Multiples of the threshold's odds. Beyond them, the answer overturns about one verdict in twenty-five.
  constexpr double kClearlyAbove = 2.5, kClearlyBelow = 0.25;
  if (!decides_on_prompt) return Verdict::kUndecided;
  const double chance = prompt_confidence(evidence.states());
  const double for_it = chance * (1 - threshold), against_it = threshold * (1 - chance);
  if (for_it >= kClearlyAbove * against_it) return Verdict::kKeep;
  return for_it < kClearlyBelow * against_it ? Verdict::kGiveUp : Verdict::kUndecided;
}

Verdict Scorer::verdict_on_start(const Evidence& evidence, double threshold) const {
  // An unfitted confidence is a mean, which may still recover a little.
  constexpr std::size_t kUnfittedWindow = 32;
  constexpr double kShareBeyondRecovery = 0.7;
  if (evidence.tokens() < (is_fitted() ? window : kUnfittedWindow)) return Verdict::kUndecided;
  const double chance = confidence(evidence);
  if (chance >= threshold) return Verdict::kKeep;
  return is_fitted() || chance < kShareBeyondRecovery * threshold ? Verdict::kGiveUp : Verdict::kUndecided;
}

double next_confidence(double confidence) { return (std::round(confidence * kSteps) + 1) / kSteps; }

}  // namespace nopal::router
