#include "models/speech/pipeline/chunk.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "support/strings.h"

namespace nopal::speech {
namespace {

// A typical confidence for speech that is transcribed mostly correctly.
constexpr double kSureConfidence = 0.6;
constexpr double kMinSentenceSeconds = 2.5;
// The error that a recognizer's times may have.
constexpr std::size_t kSlack = frames_in(256);

std::size_t frame_at(double seconds, std::size_t min, std::size_t max) {
  return static_cast<std::size_t>(std::fmin(std::fmax(std::round(seconds / kFrameSeconds), min), max));
}

bool is_splice(const FrameScore& a, const FrameScore& b) {
  return std::max(a.index, b.index) - std::min(a.index, b.index) > 1;
}

// Counts the first frames that are not this text's: silence, and a neighbouring word's frames before a removed pause.
template <class Range>
std::size_t leading_non_speech(const Range& scores, bool begins_in_voice) {
  auto first = scores.begin();
  if (const auto splice = std::ranges::adjacent_find(scores, is_splice); begins_in_voice && splice != scores.end()) {
    const auto voiced = [](const auto& begin, const auto& end) -> std::size_t {
      return std::ranges::count_if(begin, end, &FrameScore::is_voiced);
    };
    if (voiced(first, splice) < std::min(kSlack, voiced(splice, scores.end()))) first = splice;
  }
  const auto voice = std::ranges::find_if(first, scores.end(), &FrameScore::is_voiced);
  if (voice != scores.end()) return voice - scores.begin();
  // With no voice at all, it must still not reach across a splice.
  const auto splice = std::ranges::adjacent_find(scores, is_splice);
  return splice == scores.end() ? 0 : splice + 1 - scores.begin();
}

}  // namespace

Chunk::Chunk(std::span<const Frame> frames) : scores_(frames.begin(), frames.end()) {
  samples_.reserve(frames.size() * kFrameSamples);
  for (const Frame& frame : frames) samples_.insert(samples_.end(), frame.samples.begin(), frame.samples.end());
}

Scores Chunk::between(double start, double end) const {
  const std::size_t first = frame_at(start, 0, scores_.size());
  return std::span(scores_).subspan(first, frame_at(end, first, scores_.size()) - first);
}

Chunk Chunk::part(Scores scores) const {
  Chunk chunk({});
  const Samples samples = samples_of(scores);
  chunk.scores_.assign(scores.begin(), scores.end());
  chunk.samples_.assign(samples.begin(), samples.end());
  return chunk;
}

// Returns at least one frame, whatever the times are.
Scores Chunk::scores_of(const Word& text) const {
  const std::size_t first = frame_at(text.start, 0, scores_.size() - 1);
  return std::span(scores_).subspan(first, frame_at(text.end, first + 1, scores_.size()) - first);
}

Samples Chunk::samples_of(Scores scores) const {
  return samples().subspan((scores.data() - scores_.data()) * kFrameSamples, scores.size() * kFrameSamples);
}

bool Chunk::confirms(const Segment& segment, bool is_retry) const {
  if (trim(segment.text, " .").empty()) return false;
  if (is_retry && seconds() < kMinSentenceSeconds) return segment.confidence >= kSureConfidence;
  const double slack = kSlack * kFrameSeconds;
  const Scores scores = scores_of({"", segment.start - slack, segment.end + slack});
  return segment.confidence >= kSureConfidence || std::ranges::any_of(scores, &FrameScore::is_certain);
}

void Chunk::restore(Word& text) const {
  Scores scores = scores_of(text);
  const bool voice_before = &scores.front() != &scores_.front() && (&scores.front() - 1)->is_voiced();
  const bool voice_after = &scores.back() != &scores_.back() && (&scores.back() + 1)->is_voiced();
  scores = scores.subspan(leading_non_speech(scores, voice_before));
  scores = scores.first(scores.size() - leading_non_speech(std::views::reverse(scores), voice_after));
  text.start = scores.front().start();
  text.end = scores.back().end();
}

void Chunk::restore_times(Segment& segment) const {
  restore(segment);
  double earliest = 0;
  for (Word& word : segment.words) {
    restore(word);
    word.start = std::max(word.start, earliest);
    earliest = word.end = std::max(word.end, word.start);
  }
  if (segment.words.empty()) return;
  segment.start = segment.words.front().start;
  segment.end = segment.words.back().end;
}

}  // namespace nopal::speech
