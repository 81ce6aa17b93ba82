#include "models/language/generation/drafter.h"

#include <algorithm>
#include <cmath>

#include "models/language/generation/assistant.h"
#include "support/error.h"
#include "support/stopwatch.h"

namespace nopal::language {
namespace {

// The weight of the newest value in a moving average.
constexpr double kSmoothing = 1.0 / 16;
// One step that was descheduled must not move an estimate far.
constexpr double kMaxLogError = 0.3;
constexpr double kMinTokenTime = 0.02, kMaxTokenTime = 0.6;
// A match that is this reliable needs no model.
constexpr double kSureAcceptance = 0.8;
// A draft model reads about this many tokens in the time that drafting saves on one, times the ratio of their speeds.
constexpr double kCatchUpPerToken = 2;

void smooth(double& average, double value) { average += kSmoothing * (value - average); }

double log_error(double measured, double expected) {
  return std::clamp(std::log(measured / expected), -kMaxLogError, kMaxLogError);
}

double size_of(const Model& model) { return static_cast<double>(model.file().reader().header().file_bytes); }

}  // namespace

Drafter::Drafter(Sequence& target, DraftHelper helper) : model_(target.model()) {
  if (const auto* model = std::get_if<const Model*>(&helper)) {
    draft_model_ = std::make_unique<DraftModel>(**model);
    model_record_.guess_time = size_of(**model) / size_of(model_);
  } else if (const auto* assistant = std::get_if<const Assistant*>(&helper)) {
    draft_model_ = std::make_unique<AssistantSource>(**assistant, target);
    model_record_.guess_time = (*assistant)->bytes_per_guess() / size_of(model_);
  }
}

void Drafter::start_request(const text::SamplingOptions& sampling, Tokens prompt) {
  prompt_size_ = prompt.size();
  if (draft_model_) draft_model_->start_request(sampling, prompt);
}

std::size_t Drafter::propose(Tokens history, const text::Sampler& sampler, std::span<Token> draft) {
  lookup_record_.guess_count = model_record_.guess_count = 0;
  if (draft.empty()) return 0;
  // Lookup costs nothing, so it is scored even when it is not used.
  lookup_.begin(history, sampler);
  const std::size_t looked_up = draw(lookup_, lookup_record_, draft);
  const bool is_sure =
      looked_up > 0 && lookup_record_.acceptance[lookup_record_.guesses[0].confidence] >= kSureAcceptance;
  if (is_sure || !draft_model_) return looked_up;
  const std::size_t guessed = draw_from_model(history, sampler, draft);
  return guessed > 0 ? guessed : looked_up;
}

std::size_t Drafter::draw_from_model(Tokens history, const text::Sampler& sampler, std::span<Token> draft) {
  Record& record = model_record_;
  if (!is_worth(record.first_acceptance, record.guess_time + token_time_)) {
    // The text may become easier, so it is tried again after a while.
    record.first_acceptance = std::min(1.0, record.first_acceptance * 1.01);
    record.guess_time *= 0.999;
    return 0;
  }
  // Reading the prompt pays only in a long enough answer, and an answer is likely to last as long again.
  const double catch_up = static_cast<double>(draft_model_->unread(history)) * record.guess_time;
  if (catch_up > kCatchUpPerToken * static_cast<double>(history.size() - prompt_size_)) return 0;
  try {
    draft_model_->begin(history, sampler);
    const Stopwatch time;
    const std::size_t count = draw(*draft_model_, record, draft);
    if (record.guess_count > 0 && unit_seconds_ > 0) {
      const double expected = static_cast<double>(record.guess_count) * record.guess_time * unit_seconds_;
      record.guess_time *= std::exp(4 * kSmoothing * log_error(time.seconds(), expected));
    }
    return count;
  } catch (const Error&) {
    draft_model_.reset();  // the answer does not depend on it
    return 0;
  }
}

std::size_t Drafter::draw(DraftSource& source, Record& record, std::span<Token> draft) {
  double chance = 1;
  std::size_t count = 0;
  while (count < draft.size()) {
    if (count > 0 && !is_worth(chance * std::max(record.first_acceptance, chance), record.guess_time + token_time_))
      break;
    const std::optional<Guess> guess = source.next();
    if (!guess) break;
    record.guesses[record.guess_count++] = *guess;
    chance *= record.acceptance[guess->confidence];
    const bool is_known = static_cast<std::uint32_t>(guess->token) < model_.vocabulary();
    if (!is_known || !is_worth(chance, token_time_)) break;
    draft[count++] = guess->token;
  }
  return count;
}

void Drafter::Record::score(Tokens gained) {
  for (std::size_t i = 0; i < std::min(guess_count, gained.size()); ++i) {
    const bool is_right = guesses[i].token == gained[i];
    smooth(acceptance[guesses[i].confidence], is_right ? 1 : 0);
    if (i == 0) smooth(first_acceptance, is_right ? 1 : 0);
    if (!is_right) break;
  }
}

void Drafter::record(std::size_t step_tokens, double seconds, Tokens gained) {
  lookup_record_.score(gained);
  model_record_.score(gained);

  // A step's time is fitted as a line in its number of tokens.
  const auto count = static_cast<double>(step_tokens);
  const double time = 1 + token_time_ * (count - 1);
  if (unit_seconds_ == 0) unit_seconds_ = seconds / time;
  if (seconds > 0) {
    const double error = log_error(seconds, unit_seconds_ * time);
    unit_seconds_ *= std::exp(4 * kSmoothing * error);
    token_time_ =
        std::clamp(token_time_ + kSmoothing / 4 * error * (count - step_tokens_), kMinTokenTime, kMaxTokenTime);
  }
  smooth(step_tokens_, count);
  smooth(tokens_, static_cast<double>(gained.size()));
  smooth(time_, time + static_cast<double>(model_record_.guess_count) * model_record_.guess_time);
}

void Drafter::trim(bool drop_cache) {
  if (draft_model_) draft_model_->trim(drop_cache);
}

}  // namespace nopal::language
