#include "text/sampling/sampler.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/error.h"
#include "text/sampling/logit_passes.h"

namespace nopal::text {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

bool penalises_answer(const SamplingOptions& options) {
  return options.frequency_penalty != 0 || options.presence_penalty != 0;
}

}  // namespace

Sampler::Sampler(const SamplingOptions& options, std::size_t vocabulary, std::size_t prompt_size)
    : options_(options), vocabulary_(vocabulary), prompt_size_(prompt_size), random_state_(options.seed) {
  if (options.repetition_penalty != 1 || penalises_answer(options)) penalised_.resize(vocabulary);
  for (const LogitBias& entry : options.logit_bias) {
    if (entry.token < vocabulary) continue;
    fail(ErrorKind::kInvalidArgument, "logit_bias has the token {}, but this model's ids end at {}", entry.token,
         vocabulary - 1);
  }
  const std::size_t top_k = options.top_k;
  if (options.temperature > 0) peaks_.resize(peak_count(vocabulary));
  if (options.temperature > 0 && top_k < vocabulary) top_k_scratch_.resize(std::min(2 * top_k, vocabulary));
}

Token Sampler::pick(std::span<float> logits, std::span<const Token> history) {
  if (logits.size() != vocabulary_) {
    fail(ErrorKind::kInvalidArgument, "the sampler expects {} logits, but was given {}", vocabulary_, logits.size());
  }
  for (const auto& [token, bias] : options_.logit_bias) logits[token] += bias;
  if (options_.repetition_penalty != 1) penalise(logits, history);
  if (penalises_answer(options_)) penalise_answer(logits, history.subspan(prompt_size_));

  const std::size_t likeliest = index_of_largest(logits, peaks_);
  const float largest = logits[likeliest];
  if (std::isnan(largest) || largest == -kInfinity) {
    fail(ErrorKind::kBackend, "no token can be picked, because every logit is NaN or -inf");
  }
  if (options_.temperature == 0 || largest == kInfinity) return likeliest;

  const float cutoff =
      top_k_scratch_.empty() ? -kInfinity : kth_largest(logits, options_.top_k, top_k_scratch_, peaks_);
  exponentiate(logits, largest, options_.temperature, cutoff, peaks_);
  return draw(logits);
}

// Keeping a first draw that is allowed, and otherwise drawing among the allowed, mostly spares the mask. But for top-k,
// top-p and min-p, it is the same as drawing among them at once.
Token Sampler::pick(std::span<float> logits, std::span<const Token> history, TokenFilter& filter) {
  trial_.assign(logits.begin(), logits.end());
  if (const Token token = pick(trial_, history); filter.allows(token)) return token;
  filter.mask(logits);
  return pick(logits, history);
}

// Each token once, however often it occurs.
void Sampler::penalise(std::span<float> logits, std::span<const Token> history) {
  std::fill(penalised_.begin(), penalised_.end(), false);
  for (const std::size_t token : history) {
    if (token >= vocabulary_ || penalised_[token]) continue;
    penalised_[token] = true;
    float& logit = logits[token];
    logit = logit < 0 ? logit * options_.repetition_penalty : logit / options_.repetition_penalty;
  }
}

void Sampler::penalise_answer(std::span<float> logits, std::span<const Token> answer) {
  std::fill(penalised_.begin(), penalised_.end(), false);
  for (const std::size_t token : answer) {
    logits[token] -= options_.frequency_penalty + (penalised_[token] ? 0 : options_.presence_penalty);
    penalised_[token] = true;
  }
}

// Top-p needs no sort. A token is in the nucleus if the heavier ones weigh less than top_p of the total, so draw one
// and check. A miss rules out all that are no heavier, which halves the field on average; most first draws hit.
Token Sampler::draw(std::span<const float> weights) {
  // The largest weight is 1, so min-p is a plain floor.
  float floor = std::max(options_.min_p, std::numeric_limits<float>::min());
  double mass = mass_from(weights, floor, peaks_);
  if (options_.top_p == 1) return index_at_mass(weights, floor, next_uniform() * mass, peaks_);

  const double nucleus = options_.top_p * (options_.min_p > 0 ? mass_from(weights, 0, peaks_) : mass);
  while (true) {
    const std::size_t token = index_at_mass(weights, floor, next_uniform() * mass, peaks_);
    floor = std::nextafter(weights[token], kInfinity);
    mass = mass_from(weights, floor, peaks_);
    if (mass < nucleus || mass == 0) return token;
  }
}

// SplitMix64, because the standard's distributions differ from one library to the next.
double Sampler::next_uniform() {
  std::uint64_t bits = random_state_ += 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

}  // namespace nopal::text
