#include "models/speech/whisper/streaming.h"

#include <algorithm>
#include <cmath>

namespace nopal::speech::whisper {
namespace {

// The published policy's limits, in frames: how near the end attention may come, and how far it may fall back.
constexpr std::size_t kMarginFrames = 25, kRewindFrames = 200;
// The model often changes its mind about a doubtful token once it has heard the rest of the phrase.
constexpr double kSureProbability = 0.8;
constexpr std::size_t kDoubtfulMarginFrames = 100;
// A window is shortened to a sentence's start when it is long, and to any word when it is nearly full.
constexpr double kLongSeconds = 15, kNearlyFullSeconds = 24, kMinCutSeconds = 4;
// Whisper sometimes stops early. This much audio after its last word is therefore decoded again.
constexpr double kMinRemainderSeconds = 2.5;
// Confirmed words that stay after a cut, so that it need not be exact.
constexpr std::size_t kOverlapWords = 3;

}  // namespace

Captions StreamingDecoder::transcribe_live(Samples fresh, bool is_end, Reporter& reporter) {
  Captions captions;
  for (bool again = !fresh.empty() || !audio_.empty(); again;) {
    const Samples taken = fresh.first(std::min(fresh.size(), kMaxChunkSamples - audio_.size()));
    audio_.insert(audio_.end(), taken.begin(), taken.end());
    fresh = fresh.subspan(taken.size());

    Hypothesis hypothesis = search_.encode_live(audio_);
    hypothesis.tokens = confirmed_;
    search_.complete({&hypothesis, 1}, 0, true, reporter);

    // Where Whisper has stopped short of the audio, it gets the rest as a new window.
    const double last_end = hypothesis.words.empty() ? 0 : hypothesis.words.back().end;
    const bool is_stuck = last_end > 0 && seconds() - last_end > kMinRemainderSeconds;
    const bool is_last = is_end && fresh.empty();
    const std::size_t words = step(hypothesis, is_last || is_stuck, captions);
    if (is_stuck) {
      drop(last_end, confirmed_.size());
    } else if (!is_last) {
      shorten_window(hypothesis, words);
    }
    const bool is_full = audio_.size() == kMaxChunkSamples;
    if (is_full) step(hypothesis, true, captions);
    if (is_full || (is_last && !is_stuck)) drop(seconds(), confirmed_.size());
    again = !fresh.empty() || (is_stuck && is_last);
  }
  if (is_end) dropped_seconds_ = 0;
  return captions;
}

std::size_t StreamingDecoder::step(const Hypothesis& hypothesis, bool is_last, Captions& captions) {
  const std::size_t before = count_confirmed(hypothesis);
  const std::size_t now = is_last ? hypothesis.words.size() : std::max(before, count_settled(hypothesis));
  captions.pending.clear();
  for (std::size_t i = before; i < hypothesis.words.size(); ++i) {
    Word word = hypothesis.words[i];
    // The model may have gone on with the last confirmed word.
    if (i == before) word.text.erase(0, shown_bytes(hypothesis, i));
    if (i >= now) {
      captions.pending += word.text;
    } else if (!word.text.empty()) {
      captions.confirmed.push_back(
          {word.text, word.start + dropped_seconds_, word.end + dropped_seconds_, word.confidence});
    }
  }
  if (now > before) {
    const Tokens settled = Tokens(hypothesis.tokens).first(hypothesis.words[now - 1].end_token);
    confirmed_.assign(settled.begin(), settled.end());
    last_word_bytes_ = hypothesis.words[now - 1].text.size();
  }
  return now;
}

std::size_t StreamingDecoder::count_confirmed(const Hypothesis& hypothesis) const {
  return std::ranges::count_if(hypothesis.words,
                               [&](const DecodedWord& word) { return word.end_token <= confirmed_.size(); });
}

std::size_t StreamingDecoder::shown_bytes(const Hypothesis& hypothesis, std::size_t word) const {
  const std::size_t first_token = word == 0 ? 0 : hypothesis.words[word - 1].end_token;
  return first_token < confirmed_.size() ? last_word_bytes_ : 0;
}

std::size_t StreamingDecoder::count_settled(const Hypothesis& hypothesis) const {
  if (!hypothesis.is_language_sure) return 0;
  const std::vector<std::size_t>& attended = hypothesis.attended;
  std::size_t tokens = confirmed_.size();
  for (; tokens < attended.size(); ++tokens) {
    const bool is_doubtful = std::exp(hypothesis.log_probabilities[tokens]) < kSureProbability;
    const std::size_t margin = is_doubtful ? kDoubtfulMarginFrames : kMarginFrames;
    const bool is_near_end = attended[tokens] + margin >= audio_.size() / kFrameSamples;
    const bool fell_back = tokens > 0 && attended[tokens] + kRewindFrames < attended[tokens - 1];
    if (is_near_end || fell_back) break;
  }
  // The last word may have been cut, or may lack its punctuation.
  const std::size_t whole = std::max<std::size_t>(hypothesis.words.size(), 1) - 1;
  return std::ranges::count_if(std::span(hypothesis.words).first(whole),
                               [&](const DecodedWord& word) { return word.end_token <= tokens; });
}

void StreamingDecoder::shorten_window(const Hypothesis& hypothesis, std::size_t confirmed_words) {
  const bool is_nearly_full = seconds() > kNearlyFullSeconds || confirmed_.size() > search_.max_text_tokens() * 2 / 3;
  if ((seconds() < kLongSeconds && !is_nearly_full) || confirmed_words <= kOverlapWords) return;
  const std::vector<DecodedWord>& words = hypothesis.words;
  const std::size_t latest = confirmed_words - kOverlapWords;
  std::size_t kept = latest;
  while (kept > 0 && !ends_sentence(words[kept - 1].text)) --kept;
  if (kept == 0 || words[kept].start < kMinCutSeconds) {
    if (!is_nearly_full) return;
    kept = latest;
  }
  drop((words[kept - 1].end + words[kept].start) / 2, words[kept - 1].end_token);
}

void StreamingDecoder::drop(double seconds, std::size_t tokens) {
  const auto samples = std::min<std::ptrdiff_t>(std::ssize(audio_), std::lround(seconds * kSampleRate));
  dropped_seconds_ += static_cast<double>(samples) / kSampleRate;
  audio_.erase(audio_.begin(), audio_.begin() + samples);
  confirmed_.erase(confirmed_.begin(), confirmed_.begin() + static_cast<std::ptrdiff_t>(tokens));
}

}  // namespace nopal::speech::whisper
