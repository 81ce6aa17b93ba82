#include "models/language/score.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace nopal::language {
namespace {

double log_probability(std::span<const float> logits, Token token) {
  const float largest = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);
  return logits[token] - largest - std::log(sum);
}

}  // namespace

std::optional<double> score(const Model& model, Tokens tokens, const LogitSink& sink, Reporter& reporter) {
  if (tokens.empty()) fail(ErrorKind::kInvalidArgument, "there are no tokens to score");
  if (tokens.size() > model.context()) {
    fail(ErrorKind::kTooLong, "there are {} tokens to score, and the context holds {}; score them in parts",
         tokens.size(), model.context());
  }
  model.require_known(tokens);

  // A whole step of logits is larger than all else that a session needs, so it has a program of its own.
  const host::Program program = model.compile(kStepTokens);
  Sequence sequence(model, program);
  double total = 0;
  while (sequence.size() < tokens.size()) {
    const std::size_t done = sequence.size(), count = std::min<std::size_t>(kStepTokens, tokens.size() - done);
    reporter.progress("scoring", static_cast<double>(done), static_cast<double>(tokens.size()));
    sequence.step(host::Phase::kPrefill, tokens.subspan(done, count), count);
    for (std::size_t row = 0; row < count && done + row + 1 < tokens.size(); ++row) {
      total += log_probability(sequence.logits(row), tokens[done + row + 1]);
    }
    sink(sequence.logits(0, count));
  }
  if (tokens.size() == 1) return std::nullopt;
  return std::exp(-total / static_cast<double>(tokens.size() - 1));
}

}  // namespace nopal::language
