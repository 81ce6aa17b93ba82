#include "models/speech/pipeline/captioner.h"

#include <algorithm>
#include <utility>

#include "models/speech/pipeline/piece.h"
#include "support/stopwatch.h"

namespace nopal::speech {
namespace {

constexpr std::size_t kClosingPause = frames_in(512);
constexpr std::size_t kLongestDoubt = frames_in(3000);
constexpr std::size_t kLargestStep = frames_in(15'000);

}  // namespace

Captioner::Captioner(const Family& family, Options options, double step)
    : family_(family),
      options_(std::move(options)),
      step_(step),
      recognizer_(family.start(options_)),
      gate_(kClosingPause) {}

Captions Captioner::push(std::span<const Frame> frames, bool is_end, Reporter& reporter) {
  const Stopwatch time;
  seconds_behind_ = std::max(0.0, seconds_behind_ - frames.size() * kFrameSeconds);
  try {
    for (const Frame& frame : frames) advance(frame, reporter);
    if (is_end) {
      close_utterance(reporter);
      gate_ = Gate(kClosingPause);
    } else if (is_speech_ && unheard_.size() * kFrameSeconds >= step_ && seconds_behind_ < kFrameSeconds) {
      // Only now, with all the audio that there is: so a slow machine takes larger steps, and no queue forms.
      listen(false, reporter);
    }
  } catch (...) {
    forget_utterance();
    recognizer_ = family_.start(options_);
    throw;
  }
  seconds_behind_ += time.seconds();
  return {std::exchange(captions_.confirmed, {}), captions_.pending};
}

void Captioner::advance(const Frame& frame, Reporter& reporter) {
  gate_.push(frame, unheard_);
  is_speech_ |= frame.is_certain();
  if (!gate_.is_open()) return close_utterance(reporter);
  if (!is_speech_ && unheard_.size() >= kLongestDoubt) {
    is_speech_ = !hear_out(reporter).empty();
    if (!is_speech_) unheard_.clear();
  }
  if (unheard_.size() >= kLargestStep) listen(false, reporter);
}

void Captioner::close_utterance(Reporter& reporter) {
  if (is_speech_) {
    listen(true, reporter);
  } else if (std::ranges::any_of(unheard_, &Frame::is_voiced)) {
    captions_.confirmed += hear_out(reporter);
  }
  forget_utterance();
}

void Captioner::listen(bool is_end, Reporter& reporter) {
  const Piece fresh(unheard_);
  unheard_.clear();
  Captions heard = recognizer_->listen(fresh.samples(), is_end, reporter);
  captions_.confirmed += heard.confirmed;
  captions_.pending = std::move(heard.pending);
  has_heard_speech_ = true;
}

// What the detector is unsure of is judged as it would be in a recording, since captions come with no confidence.
std::string Captioner::hear_out(Reporter& reporter) {
  const Piece piece(unheard_);
  const auto heard = recognizer_->transcribe(std::array{piece.samples()}, reporter);
  std::string text;
  for (const Segment& segment : heard.at(0)) {
    if (piece.bears_out(segment)) text += segment.text;
  }
  has_heard_speech_ |= !text.empty();
  // It has taken its language from music or noise.
  if (!has_heard_speech_) recognizer_ = family_.start(options_);
  return text;
}

void Captioner::forget_utterance() {
  unheard_.clear();
  captions_.pending.clear();
  is_speech_ = false;
}

}  // namespace nopal::speech
