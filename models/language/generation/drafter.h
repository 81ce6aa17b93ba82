// Chooses each step's draft for speculative decoding: its source, and its length.
#pragma once

#include <variant>
#include "models/language/generation/draft_model.h"
#include "models/language/generation/prompt_lookup.h"

namespace nopal::language {

class Assistant;

// The model that drafts for another, if any. A language model must have passed `require_same_tokens`.
using DraftHelper = std::variant<std::monostate, const Model*, const Assistant*>;

// A guess is worth making while its chance of being used exceeds its time, counted in the tokens that this time gives
// on average. Chances and times are learned as it goes, and kept from one request to the next. Times are in units of a
// step of one token.
class Drafter {
 public:
  // The sequence that it drafts for, and the helper, must outlive it.
  Drafter(Sequence& target, DraftHelper helper);

  void start_request(const text::SamplingOptions& sampling, Tokens prompt);
  // Fills the start of `draft`, and returns how much of it.
  std::size_t propose(Tokens history, const text::Sampler& sampler, std::span<Token> draft);
  // After each proposal: how many tokens the step read, its time, and the tokens that the answer gained.
  void record(std::size_t step_tokens, double seconds, Tokens gained);

  void trim(bool drop_cache);
  std::uint64_t reserved_bytes() { return draft_model_ ? draft_model_->reserved_bytes() : 0; }

 private:
  // What is known of one source, and its guesses in this step.
  struct Record {
    void score(Tokens gained);

    DraftSource::Priors acceptance;
    double first_acceptance = 0.7;  // whatever the confidence
    double guess_time = 0;
    std::array<Guess, kMaxDraftLength> guesses{};
    std::size_t guess_count = 0;
  };

  std::size_t draw(DraftSource& source, Record& record, std::span<Token> draft);
  std::size_t draw_from_model(Tokens history, const text::Sampler& sampler, std::span<Token> draft);
  bool is_worth(double chance, double time) const { return chance > time * std::max(1.0, tokens_ / time_); }

  const Model& model_;
  PromptLookup lookup_;
  std::unique_ptr<ModelSource> draft_model_;
  Record lookup_record_{PromptLookup::kPriors}, model_record_{ModelSource::kPriors};
  std::size_t prompt_size_ = 0;
  double unit_seconds_ = 0;
  double token_time_ = 0.12;  // of each further token in a step
  // Moving averages over the steps.
  double step_tokens_ = 1, tokens_ = 1, time_ = 1;
};

}  // namespace nopal::language
