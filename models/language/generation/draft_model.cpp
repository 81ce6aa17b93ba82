#include "models/language/generation/draft_model.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "text/sampling/logit_passes.h"

namespace nopal::language {
namespace {

// It reads only the end of a long text, which bounds its time and its KV cache. Prompt lookup covers the rest.
constexpr std::size_t kMaxContext = 2048, kMaxCatchUp = 512;

std::size_t context_of(const Model& model) { return std::min<std::size_t>(model.context(), kMaxContext); }

}  // namespace

void require_same_tokens(const ModelFile& target, const ModelFile& draft) {
  const text::Tokenizer &ours = target.tokenizer(), &theirs = draft.tokenizer();
  for (std::size_t token = 0; token < std::min(ours.size(), theirs.size()); ++token) {
    if (ours.piece(token) == theirs.piece(token) || ours.is_special(token) || theirs.is_special(token)) continue;
    fail(ErrorKind::kInvalidArgument, "{} cannot draft for {}, because their tokenizers differ", draft.reader().name(),
         target.reader().name());
  }
}

void ModelSource::sample_with(text::SamplingOptions sampling, std::uint32_t vocabulary) {
  std::erase_if(sampling.logit_bias, [&](const text::LogitBias& entry) { return entry.token >= vocabulary; });
  is_greedy_ = sampling.temperature == 0;
  // The answer's penalties are left out, since they index the logits by tokens that this model may lack.
  sampling.frequency_penalty = sampling.presence_penalty = 0;
  sampler_.emplace(sampling, vocabulary);
}

// With the same random numbers, two similar distributions mostly give the same token.
void ModelSource::follow(Tokens history, const text::Sampler& sampler) {
  history_ = history;
  sampler_->follow(sampler);
}

Guess ModelSource::guess_from(std::span<float> logits) {
  const Token token = sampler_->pick(logits, history_);
  if (is_greedy_) text::exponentiate(logits, logits[token], 1, -HUGE_VALF);
  const double level = kConfidenceLevels * logits[token] / text::mass_from(logits, 0);
  return {token, level > 0 ? static_cast<std::size_t>(std::min(level, kConfidenceLevels - 1.0)) : 0};
}

DraftModel::DraftModel(const Model& model) : sequence_(model) { tokens_.reserve(context_of(model) + kMaxDraftLength); }

void DraftModel::start_request(text::SamplingOptions sampling, Tokens prompt) {
  sample_with(std::move(sampling), sequence_.model().vocabulary());

  if (start_ >= prompt.size()) start_ = 0;
  sequence_.rewind_to_prefix_of(prompt.subspan(start_));
  if (sequence_.size() == 0) start_ = 0;
  tokens_.assign(prompt.begin() + start_, prompt.begin() + start_ + sequence_.size());
  known_ = tokens_.size();
}

std::size_t DraftModel::first_kept(Tokens history) const {
  const std::size_t context = context_of(sequence_.model()), catch_up = std::min(kMaxCatchUp, context / 2 + 1);
  const bool goes_on =
      history.size() + kMaxDraftLength <= start_ + context && history.size() <= start_ + known_ + catch_up;
  return goes_on ? start_ : std::max(start_, history.size() - std::min(history.size(), catch_up));
}

Token DraftModel::readable(Token token) const {
  return static_cast<std::uint32_t>(token) < sequence_.model().vocabulary() ? token : 0;
}

void DraftModel::begin(Tokens history, const text::Sampler& sampler) {
  if (const std::size_t first = first_kept(history); first != start_) {
    start_ = first;
    known_ = 0;
  }
  tokens_.resize(known_);
  for (const Token token : history.subspan(start_ + known_)) tokens_.push_back(readable(token));
  known_ = tokens_.size();
  follow(history, sampler);

  sequence_.rewind_to_prefix_of(Tokens(tokens_).first(known_ - 1));
  while (known_ - sequence_.size() > kMaxDraftLength) {
    const std::size_t count = std::min<std::size_t>(kStepTokens, known_ - 1 - sequence_.size());
    sequence_.step(host::Phase::kPrefill, Tokens(tokens_).subspan(sequence_.size(), count), 0);
  }
}

std::optional<Guess> DraftModel::next() {
  if (tokens_.size() > sequence_.model().context()) return std::nullopt;
  // A fixed state can be rewound only within its last step, so each step reads the whole draft.
  if (sequence_.model().has_fixed_state() && tokens_.size() > known_ + 1) sequence_.rewind(known_);
  sequence_.step(host::Phase::kDecode, Tokens(tokens_).subspan(sequence_.size()), 1);

  const Guess guess = guess_from(sequence_.logits(0));
  tokens_.push_back(guess.token);
  return guess;
}

void DraftModel::trim(bool drop_cache) {
  if (drop_cache) sequence_.clear();
  sequence_.trim();
  sequence_.model().file().reader().release_pages();
}

}  // namespace nopal::language
