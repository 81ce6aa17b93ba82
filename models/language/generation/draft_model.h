// Guesses with a smaller model that has the same tokenizer.
#pragma once

#include "models/language/generation/draft_source.h"

namespace nopal::language {

// Fails unless a token means the same to both.
void require_same_tokens(const ModelFile& target, const ModelFile& draft);

// The confidence is the probability that the model gives its guess, in equal ranges.
class DraftModel final : public DraftSource {
 public:
  static constexpr Priors kPriors{0.2, 0.3, 0.42, 0.55, 0.65, 0.76, 0.85, 0.97};

  // The model must outlive it.
  explicit DraftModel(const Model& model);

  // Comes before a request's first draft.
  void start_request(text::SamplingOptions sampling, Tokens prompt);
  // How many tokens `begin` would have to read.
  std::size_t unread(Tokens history) const { return history.size() - std::max(start_ + known_, first_kept(history)); }
  // Reads all but the last few, which the first guess reads at no extra cost.
  void begin(Tokens history, const text::Sampler& sampler) override;
  std::optional<Guess> next() override;

  void trim(bool drop_cache);
  std::uint64_t reserved_bytes() { return sequence_.reserved_bytes(); }

 private:
  std::size_t first_kept(Tokens history) const;
  Token readable(Token token) const;

  Sequence sequence_;
  std::size_t start_ = 0;      // the position in the history of its first token
  std::vector<Token> tokens_;  // the history from there on, and the guesses
  std::size_t known_ = 0;      // of those, the history's
  Tokens history_;
  bool is_greedy_ = true;
  std::optional<text::Sampler> sampler_;
};

}  // namespace nopal::language
