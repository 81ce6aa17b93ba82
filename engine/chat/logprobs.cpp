#include "engine/chat/logprobs.h"

#include <algorithm>
#include <cmath>

#include "text/sampling/logit_passes.h"

namespace nopal::engine {

void LogprobRecorder::before_pick(language::Sequence& sequence, std::size_t row) {
  const std::span<const float> logits = sequence.logits(row);
  logits_.assign(logits.begin(), logits.end());
  next_.before_pick(sequence, row);
}

bool LogprobRecorder::after_pick(language::Token token) {
  std::vector<float> weights = logits_;
  const float largest = logits_[text::index_of_largest(logits_)];
  text::exponentiate(weights, largest, 1, -HUGE_VALF);
  const double log_total = largest + std::log(text::mass_from(weights, 0));

  const double value = logits_[token] - log_total;
  std::vector<Logprob> top;
  while (top.size() < std::min(top_, logits_.size())) {
    const auto likeliest = static_cast<language::Token>(text::index_of_largest(logits_));
    top.push_back(logprob(likeliest, logits_[likeliest] - log_total));
    logits_[likeliest] = -HUGE_VALF;
  }
  add(token, value, std::move(top));
  return next_.after_pick(token);
}

void LogprobRecorder::after_forcing(language::Token token) {
  add(token, 0, std::vector(std::min<std::size_t>(top_, 1), logprob(token, 0)));
  next_.after_forcing(token);
}

void LogprobRecorder::add(language::Token token, double value, std::vector<Logprob> top) {
  if (file_.is_end_token(token)) return;
  tokens.push_back({logprob(token, value), std::move(top)});
  output_.write(tokens.back());
}

}  // namespace nopal::engine
