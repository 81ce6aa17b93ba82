#include "models/speech/whisper/search.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "models/speech/whisper/beam_search.h"
#include "models/speech/whisper/language_names.h"
#include "models/speech/whisper/token_selector.h"
#include "support/error.h"

namespace nopal::speech::whisper {
namespace {

// The reference implementation's limits.
constexpr double kFallbackLogProbability = -1, kNoSpeechThreshold = 0.6;
constexpr double kMaxMedianWord = 0.7;

constexpr double kMinStrandedSeconds = 0.8;

constexpr double kClearLanguage = 0.8, kSecondsToTellLanguage = 4;
// Noise and accents mislead the model, so leaving a language takes this much speech, and strong evidence against it.
constexpr double kSecondsToSwitchLanguage = 1.5, kLikelyLanguage = 0.6, kUnlikelyLanguage = 0.05;
constexpr std::size_t kMaxStartTokens = 4;
// Nobody speaks faster, in any script.
constexpr std::size_t kFramesPerToken = 2, kSpareTokens = 8;

const LanguageShares::value_type& likeliest(const LanguageShares& shares) {
  return *std::ranges::max_element(shares, {}, [](const auto& entry) { return entry.second; });
}

bool rules_out(const LanguageShares& shares, const std::string& language, double seconds) {
  return seconds >= kSecondsToSwitchLanguage && likeliest(shares).second >= kLikelyLanguage &&
         shares.at(language) < kUnlikelyLanguage;
}

// A pause is counted as part of a word beside it, so a word that opens a sentence is kept to a usual length. It also
// attends to any hesitation or skipped speech before the sentence, and must then be moved up to its second word.
void place_first_words(std::vector<DecodedWord>& words) {
  if (words.empty()) return;
  std::vector<double> lengths;
  lengths.reserve(words.size());
  for (const Word& word : words) lengths.push_back(word.end - word.start);
  std::ranges::sort(lengths);
  const double longest = 2 * std::min(lengths[lengths.size() / 2], kMaxMedianWord);
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0 && !ends_sentence(words[i - 1].text)) continue;
    Word& word = words[i];
    const double length = std::min(word.end - word.start, longest);
    const bool goes_on = i + 1 < words.size() && !ends_clause(word.text) && !ends_sentence(word.text);
    if (goes_on && words[i + 1].start - word.end >= kMinStrandedSeconds) word.end = words[i + 1].start;
    word.start = word.end - length;
  }
}

}  // namespace

bool Hypothesis::may_be_silence() const { return no_speech > kNoSpeechThreshold; }

bool Hypothesis::needs_fallback() const { return !is_complete || mean_log_probability < kFallbackLogProbability; }

Search::Search(const Whisper& model, const Options& options)
    : model_(model),
      engine_(model),
      task_(options.translate || model.generation.translates ? model.generation.translate
                                                             : model.generation.transcribe),
      beam_size_(options.beam_size),
      language_(options.language.empty() ? model.generation.language : language_code(options.language)),
      detects_language_(language_.empty()) {
  const auto& languages = model.generation.languages;
  if (languages.empty() && (options.translate || language_ != "en")) {
    fail(ErrorKind::kInvalidArgument, "this model knows only English; choose one without .en in its name");
  }
  // Turbo and the distilled models had their decoder pruned, and were then trained on transcription alone.
  if (options.translate && !model.generation.translates && model.shape.decoder.layers < model.shape.encoder.layers) {
    fail(ErrorKind::kUnsupported,
         "turbo and distilled Whisper models were not trained to translate, and would write the spoken language; use "
         "another, such as openai/whisper-small or openai/whisper-large-v3");
  }
  if (!languages.empty() && !detects_language_ && !languages.contains(language_)) {
    fail(ErrorKind::kInvalidArgument, "\"{:.40}\" is not one of this model's languages: {}", language_,
         fmt::join(std::views::keys(languages), ", "));
  }

  if (options.vocabulary.empty()) return;
  context_ = model.tokenizer.encode(" " + options.vocabulary);
  std::erase_if(context_, [&](Token token) { return token >= model.generation.end; });
  // The end is kept, as in the reference implementation, because clients send the text that came just before.
  dropped_context_ = context_.size() - std::min<std::size_t>(context_.size(), model.shape.text_positions / 2 - 1);
  context_.erase(context_.begin(), context_.begin() + static_cast<std::ptrdiff_t>(dropped_context_));
  context_.insert(context_.begin(), model.generation.start_of_previous);
}

void Search::warn_about_options(Reporter& reporter) const {
  if (dropped_context_ == 0) return;
  const std::size_t kept = context_.size() - 1;
  reporter.warn(
      fmt::format("the vocabulary has {} tokens, and Whisper takes only the last {}", kept + dropped_context_, kept));
}

Hypothesis Search::encode(std::size_t slot, Samples samples) {
  engine_.encode(slot, samples);
  return begin(slot, samples);
}

Hypothesis Search::encode_live(Samples samples) {
  engine_.encode_with_cached_padding(0, samples);
  return detects_language_ ? begin(0, samples) : Hypothesis{.language = language_};
}

Hypothesis Search::begin(std::size_t slot, Samples samples) {
  engine_.read(slot, {}, {&model_.generation.start, 1});
  Hypothesis hypothesis{slot, std::exp(log_probability(engine_.logits(0), model_.generation.no_speech)), language_};
  if (detects_language_) detect_language(hypothesis, static_cast<double>(samples.size()) / kSampleRate);
  return hypothesis;
}

bool Search::is_foreign(const Hypothesis& hypothesis, const Word& part) {
  const double seconds = part.end - part.start;
  if (!detects_language_ || seconds < kSecondsToSwitchLanguage) return false;
  const auto frame = [](double time) { return std::min<std::size_t>(std::lround(time / kFrameSeconds), kFrames); };
  engine_.restrict_to(hypothesis.slot, {frame(part.start), frame(part.end)});
  engine_.read(hypothesis.slot, {}, {&model_.generation.start, 1});
  return language_shares(engine_.logits(0)).at(hypothesis.language) < kUnlikelyLanguage;
}

void Search::complete(std::span<Hypothesis> hypotheses, float temperature, bool may_be_empty, Reporter& reporter) {
  std::vector<TokenSelector> selectors;
  for (Hypothesis& hypothesis : hypotheses) {
    std::vector<Token> tokens = start_tokens(hypothesis.language);
    tokens.insert(tokens.end(), hypothesis.tokens.begin(), hypothesis.tokens.end());
    engine_.read(hypothesis.slot, context_of(hypothesis), tokens);
    selectors.emplace_back(model_.generation, hypothesis, temperature, token_limit(hypothesis))
        .pick(engine_.logits(0), may_be_empty);
  }

  for (;;) {
    std::vector<std::size_t> slots;
    std::vector<Token> tokens;
    std::vector<TokenSelector*> active;
    for (std::size_t i = 0; i < selectors.size(); ++i) {
      if (selectors[i].is_done()) continue;
      slots.push_back(hypotheses[i].slot);
      tokens.push_back(hypotheses[i].tokens.back());
      active.push_back(&selectors[i]);
    }
    if (active.empty()) break;
    reporter.progress("decoding", 0, 1);
    engine_.advance(slots, tokens);
    for (std::size_t n = 0; n < active.size(); ++n) active[n]->pick(engine_.logits(n), true);
  }
  for (Hypothesis& hypothesis : hypotheses) align(hypothesis);
}

void Search::transcribe(std::span<Hypothesis> hypotheses, Reporter& reporter) {
  if (beam_size_ == 1) return complete(hypotheses, 0, false, reporter);
  for (Hypothesis& hypothesis : hypotheses) {
    const Tokens context = context_of(hypothesis);
    std::vector<Token> tokens = start_tokens(hypothesis.language), prompt(context.begin(), context.end());
    prompt.insert(prompt.end(), tokens.begin(), tokens.end());
    Beam best =
        beam_search(engine_, model_.generation, hypothesis.slot, prompt, beam_size_, token_limit(hypothesis), reporter);
    // Reading the text once more records the attention that gives its times.
    tokens.insert(tokens.end(), best.tokens.begin(), best.tokens.end());
    engine_.read(hypothesis.slot, context, tokens);
    hypothesis.mean_log_probability = best.mean_log_probability();
    hypothesis.is_complete = best.is_complete;
    hypothesis.tokens = std::move(best.tokens);
    hypothesis.log_probabilities = std::move(best.log_probabilities);
    align(hypothesis);
  }
}

Tokens Search::context_of(const Hypothesis& hypothesis) const {
  return hypothesis.uses_vocabulary ? Tokens(context_) : Tokens();
}

std::size_t Search::token_limit(const Hypothesis& hypothesis) const {
  return std::min(max_text_tokens(), engine_.attention(hypothesis.slot).frames() / kFramesPerToken + kSpareTokens);
}

std::size_t Search::max_text_tokens() const { return model_.shape.text_positions - context_.size() - kMaxStartTokens; }

std::vector<Token> Search::start_tokens(const std::string& language) const {
  const GenerationConfig& tokens = model_.generation;
  if (tokens.languages.empty()) return {tokens.start, tokens.no_timestamps};
  return {tokens.start, tokens.languages.at(language), task_, tokens.no_timestamps};
}

LanguageShares Search::language_shares(std::span<const float> logits) const {
  LanguageShares shares;
  for (const auto& [name, token] : model_.generation.languages) shares[name] = logits[token];
  const double largest = likeliest(shares).second;
  double total = 0;
  for (auto& [name, share] : shares) total += share = std::exp(share - largest);
  for (auto& [name, share] : shares) share /= total;
  return shares;
}

// Evidence adds up, so that a doubtful window does not change a long recording's language.
void Search::detect_language(Hypothesis& hypothesis, double seconds) {
  const LanguageShares shares = language_shares(engine_.logits(0));
  for (const auto& [name, share] : shares) evidence_[name] += seconds * share;
  language_ = likeliest(evidence_).first;
  const auto& [own, share] = likeliest(shares);
  hypothesis.language = rules_out(shares, language_, seconds) ? own : language_;
  hypothesis.language_share = shares.at(hypothesis.language);
  is_sure_ = is_sure_ || share > kClearLanguage || seconds > kSecondsToTellLanguage;
  hypothesis.is_language_sure = is_sure_ && (own == hypothesis.language || seconds > kSecondsToTellLanguage);
}

void Search::add_language_evidence(const Segment& segment) {
  if (!detects_language_ || !model_.generation.languages.contains(segment.language)) return;
  evidence_[segment.language] += segment.end - segment.start;
  language_ = likeliest(evidence_).first;
}

void Search::align(Hypothesis& hypothesis) const {
  const std::vector<TokenPlace> places = place_tokens(
      engine_.attention(hypothesis.slot), start_tokens(hypothesis.language).size() - 1, hypothesis.tokens.size());
  std::vector<TimedToken> pieces;
  hypothesis.attended.clear();
  for (std::size_t i = 0; i < places.size(); ++i) {
    hypothesis.attended.push_back(places[i].attended);
    pieces.push_back({model_.tokenizer.piece(hypothesis.tokens[i]),
                      static_cast<double>(places[i].first) * kFrameSeconds,
                      static_cast<double>(places[i].end) * kFrameSeconds, std::exp(hypothesis.log_probabilities[i])});
  }
  hypothesis.words = tokens_to_words(pieces);
  place_first_words(hypothesis.words);
}

}  // namespace nopal::speech::whisper
