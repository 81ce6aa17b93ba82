#include "models/speech/parakeet/streaming.h"

#include <algorithm>
#include <cmath>

#include "support/strings.h"

namespace nopal::speech::parakeet {
namespace {

constexpr double kEncodedFrameSeconds = static_cast<double>(kFrameSamples) / kSampleRate;
// The context on each side of the words that are confirmed.
constexpr double kLeftSeconds = 6, kRightSeconds = 0.48;
// How far a word may move from one step to the next.
constexpr double kMaxShiftSeconds = 0.5;
// So much audio after the last word is transcribed again.
constexpr double kMinRemainderSeconds = 2;
// A longer buffer waits for no agreement, and keeps at most half of this.
constexpr double kStuckSeconds = 20;

double middle(const Word& word) { return (word.start + word.end) / 2; }

std::string without_marks(std::string_view word) { return ascii_lower(trim(word, " .,;:?!\"")); }

}  // namespace

Captions StreamingDecoder::transcribe_live(Samples fresh, bool is_end, Reporter& reporter) {
  buffer_.insert(buffer_.end(), fresh.begin(), fresh.end());
  Captions captions;
  for (bool more = true; more;) {
    reporter.progress("decoding", 0, 1);
    const bool is_partial = buffer_.size() > kMaxChunkSamples;
    // With long steps, waiting for another would add too much delay.
    const bool needs_agreement = fresh.size() < kSampleRate && buffer_.size() < kStuckSeconds * kSampleRate;
    more = step(is_end && !is_partial, needs_agreement, captions.confirmed) || is_partial;
  }
  for (const std::string& word : pending_) captions.pending += word;
  if (is_end) {
    buffer_.clear();
    dropped_frames_ = 0;
    last_confirmed_ = {};
  }
  return captions;
}

// On audio that stops in mid-word the model may invent a phrase or skip one, but seldom the same one in two steps.
bool StreamingDecoder::step(bool is_end, bool needs_agreement, std::vector<Word>& confirmed) {
  const std::size_t frames = engine_.encode(Samples(buffer_).first(std::min(buffer_.size(), kMaxChunkSamples)));
  std::vector<Emission> emissions = Decoder(engine_).decode(frames);
  for (Emission& emission : emissions) {
    emission.begin += dropped_frames_;
    emission.end += dropped_frames_;
  }
  const std::vector<DecodedWord> words = decode_words(engine_.model().tokenizer, emissions, INFINITY);
  const double audio_end = (dropped_frames_ + frames) * kEncodedFrameSeconds;

  const std::size_t first = first_unconfirmed(words);
  // The model may stop early, as at a new voice. It mostly hears the rest when that comes alone.
  const double heard = std::max(last_confirmed_.end, words.empty() ? 0 : words.back().end);
  const bool has_stopped = audio_end - heard > kMinRemainderSeconds && frames_before(heard) > 0;
  const auto is_settled = [&](std::size_t i) {
    const bool agrees = i - first < pending_.size() && pending_[i - first] == words[i].text;
    return i + 1 < words.size() && words[i].end + kRightSeconds <= audio_end && (agrees || !needs_agreement);
  };
  std::size_t end = first;
  for (; end < words.size() && (is_end || has_stopped || is_settled(end)); ++end)
    confirmed.push_back(last_confirmed_ = words[end]);
  pending_.clear();
  for (std::size_t i = end; i < words.size(); ++i) pending_.push_back(words[i].text);
  const std::size_t spent = frames_before(has_stopped ? heard : choose_cut(std::span(words).first(end), audio_end));
  dropped_frames_ += spent;
  buffer_.erase(buffer_.begin(),
                buffer_.begin() + static_cast<std::ptrdiff_t>(std::min(spent * kFrameSamples, buffer_.size())));
  return has_stopped;
}

std::size_t StreamingDecoder::frames_before(double time) const {
  return std::max<std::size_t>(std::lround(time / kEncodedFrameSeconds), dropped_frames_) - dropped_frames_;
}

// The word after the last confirmed one, which is found by its text if it can be, and otherwise by its time.
std::size_t StreamingDecoder::first_unconfirmed(std::span<const DecodedWord> words) const {
  if (last_confirmed_.text.empty()) return 0;
  std::size_t by_time = 0, by_text = 0;
  double nearest = kMaxShiftSeconds;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (middle(words[i]) <= last_confirmed_.end) by_time = i + 1;
    const double shift = std::abs(middle(words[i]) - middle(last_confirmed_));
    if (shift > nearest || without_marks(words[i].text) != without_marks(last_confirmed_.text)) continue;
    nearest = shift;
    by_text = i + 1;
  }
  return by_text > 0 ? by_text : by_time;
}

// The buffer is cut where a word starts, and by preference where a sentence does.
double StreamingDecoder::choose_cut(std::span<const DecodedWord> confirmed, double end) const {
  double cut = dropped_frames_ * kEncodedFrameSeconds;
  for (std::size_t i = 1; i < confirmed.size(); ++i) {
    const double context = last_confirmed_.end - confirmed[i].start;
    if (context >= (ends_sentence(confirmed[i - 1].text) ? kLeftSeconds / 2 : kLeftSeconds)) cut = confirmed[i].start;
  }
  return end - cut > kStuckSeconds ? end - kStuckSeconds / 2 : cut;
}

}  // namespace nopal::speech::parakeet
