// Chooses the next token from a model's logits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "text/sampling/options.h"
#include "text/tokenizer/token.h"

namespace nopal::text {

// Says which tokens may come next.
class TokenFilter {
 public:
  virtual ~TokenFilter() = default;

  virtual bool allows(Token token) = 0;
  // Sets the logits of all others to -inf, which takes much longer.
  virtual void mask(std::span<float> logits) = 0;
};

// One for each sequence. A seed gives the same tokens on every platform.
class Sampler {
 public:
  // `vocabulary` is the number of logits. The options must be within their ranges. Each history begins
  // with a prompt of `prompt_size` tokens.
  Sampler(const SamplingOptions& options, std::size_t vocabulary, std::size_t prompt_size = 0);

  // Overwrites `logits`, and allocates nothing. The tokens in `history` are the ones penalised.
  // NaN counts as -inf, which is never picked; if there is nothing else, that is a kBackend error.
  Token pick(std::span<float> logits, std::span<const Token> history);
  // Gives each token the chance that it would have after filter.mask(logits), mostly without calling that. But top-k,
  // top-p and min-p first cut among all the tokens, and among the allowed ones only if that draw is refused.
  Token pick(std::span<float> logits, std::span<const Token> history, TokenFilter& filter);
  // From now on it draws the random numbers that `other` is about to.
  void follow(const Sampler& other) { random_state_ = other.random_state_; }

 private:
  void penalise(std::span<float> logits, std::span<const Token> history);
  void penalise_answer(std::span<float> logits, std::span<const Token> answer);
  Token draw(std::span<const float> weights);
  double next_uniform();

  SamplingOptions options_;
  std::size_t vocabulary_;
  std::size_t prompt_size_;
  std::uint64_t random_state_;
  std::vector<bool> penalised_;
  std::vector<float> top_k_scratch_;
  std::vector<float> peaks_;
  std::vector<float> trial_;
};

}  // namespace nopal::text
