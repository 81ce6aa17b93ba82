#include "models/speech/pipeline/piece.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace nopal::speech {
namespace {

// What a recognizer gives ordinary speech that it gets mostly right.
constexpr double kSureConfidence = 0.6;
// How far a recognizer's times may be out.
constexpr std::size_t kSlack = frames_in(256);

bool is_splice(const Mark& a, const Mark& b) { return std::max(a.index, b.index) - std::min(a.index, b.index) > 1; }

// How many of the first frames are not part of the text: the quiet ones, and the last of a neighbour's beyond a splice.
template <class Marks>
std::size_t stray_frames(const Marks& marks, bool begins_in_voice) {
  auto first = marks.begin();
  if (const auto splice = std::ranges::adjacent_find(marks, is_splice); begins_in_voice && splice != marks.end()) {
    const auto voiced = [](const auto& begin, const auto& end) -> std::size_t {
      return std::ranges::count_if(begin, end, &Mark::is_voiced);
    };
    if (voiced(first, splice) < std::min(kSlack, voiced(splice, marks.end()))) first = splice;
  }
  const auto voice = std::ranges::find_if(first, marks.end(), &Mark::is_voiced);
  if (voice != marks.end()) return voice - marks.begin();
  // With no voice at all, it must still not reach across a splice.
  const auto splice = std::ranges::adjacent_find(marks, is_splice);
  return splice == marks.end() ? 0 : splice + 1 - marks.begin();
}

}  // namespace

Piece::Piece(std::span<const Frame> frames) : marks_(frames.begin(), frames.end()) {
  samples_.reserve(frames.size() * kFrameSamples);
  for (const Frame& frame : frames) samples_.insert(samples_.end(), frame.samples.begin(), frame.samples.end());
}

// At least one, whatever the times are.
std::span<const Mark> Piece::marks_of(const Word& text) const {
  const auto frame = [](double seconds, std::size_t least, std::size_t most) {
    return static_cast<std::size_t>(std::fmin(std::fmax(std::round(seconds / kFrameSeconds), least), most));
  };
  const std::size_t first = frame(text.start, 0, marks_.size() - 1);
  return std::span(marks_).subspan(first, frame(text.end, first + 1, marks_.size()) - first);
}

Samples Piece::samples_of(const Segment& segment) const {
  const std::span<const Mark> marks = marks_of(segment);
  return samples().subspan((marks.data() - marks_.data()) * kFrameSamples, marks.size() * kFrameSamples);
}

bool Piece::bears_out(const Segment& segment) const {
  if (segment.text.find_first_not_of(" \n") == std::string::npos) return false;
  const double slack = kSlack * kFrameSeconds;
  const std::span<const Mark> marks = marks_of({"", segment.start - slack, segment.end + slack});
  return segment.confidence >= kSureConfidence || std::ranges::any_of(marks, &Mark::is_certain);
}

void Piece::restore(Word& text) const {
  std::span<const Mark> marks = marks_of(text);
  const bool voice_before = &marks.front() != &marks_.front() && (&marks.front() - 1)->is_voiced();
  const bool voice_after = &marks.back() != &marks_.back() && (&marks.back() + 1)->is_voiced();
  marks = marks.subspan(stray_frames(marks, voice_before));
  marks = marks.first(marks.size() - stray_frames(std::views::reverse(marks), voice_after));
  text.start = marks.front().index * kFrameSeconds;
  text.end = (marks.back().index + 1) * kFrameSeconds;
}

void Piece::restore_times(Segment& segment) const {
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
