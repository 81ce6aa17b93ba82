// Guesses with a smaller model that has the same tokenizer.
#pragma once

#include "models/language/generation/draft_source.h"

namespace nopal::language {

// Fails unless a token means the same to both.
void require_same_tokens(const ModelFile& target, const ModelFile& draft);

// A source that runs a model. The confidence is the probability that it gives its guess, in equal ranges.
class ModelSource : public DraftSource {
 public:
  static constexpr Priors kPriors{0.2, 0.3, 0.42, 0.55, 0.65, 0.76, 0.85, 0.97};

  // Comes before a request's first draft.
  virtual void start_request(text::SamplingOptions sampling, Tokens prompt) = 0;
  // How many tokens `begin` would have to read.
  virtual std::size_t unread(Tokens /*history*/) const { return 0; }
  virtual void trim(bool drop_cache) = 0;
  virtual std::uint64_t reserved_bytes() { return 0; }

 protected:
  void sample_with(text::SamplingOptions sampling, std::uint32_t vocabulary);
  void follow(Tokens history, const text::Sampler& sampler);
  // Overwrites the logits.
  Guess guess_from(std::span<float> logits);

 private:
  Tokens history_;
  bool is_greedy_ = true;
  std::optional<text::Sampler> sampler_;
};

class DraftModel final : public ModelSource {
 public:
  // The model must outlive it.
  explicit DraftModel(const Model& model);

  void start_request(text::SamplingOptions sampling, Tokens prompt) override;
  std::size_t unread(Tokens history) const override {
    return history.size() - std::max(start_ + known_, first_kept(history));
  }
  // Reads all but the last few, which the first guess reads at no extra cost.
  void begin(Tokens history, const text::Sampler& sampler) override;
  std::optional<Guess> next() override;
  void trim(bool drop_cache) override;
  std::uint64_t reserved_bytes() override { return sequence_.reserved_bytes(); }

 private:
  std::size_t first_kept(Tokens history) const;
  Token readable(Token token) const;

  Sequence sequence_;
  std::size_t start_ = 0;      // the position in the history of its first token
  std::vector<Token> tokens_;  // the history from there on, and the guesses
  std::size_t known_ = 0;      // of those, the history's
};

}  // namespace nopal::language
