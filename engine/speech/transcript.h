// What a transcript is made of, and how its times are written.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "models/speech/recognizer.h"

namespace nopal::engine {

struct TranscriptSegment : speech::Segment {
  bool cloud_handoff = false;  // the text is the cloud's, and has no words; the confidence is still the local model's
  std::size_t speaker = 0;     // from 1, if speakers were asked for
};

// Its words, or itself if it has none.
std::span<const speech::Word> timed_parts(const TranscriptSegment& segment);
// Appends the segment, cut wherever its speaker changes. `speaker_of` gets each of its timed parts in order.
void append_turns(const TranscriptSegment& segment, const std::function<std::size_t(const speech::Word&)>& speaker_of,
                  std::vector<TranscriptSegment>& turns);

// Such as "01:02:03.456".
std::string clock_time(double seconds, char point = '.');
// Such as "Speaker 2", or empty.
std::string speaker_name(const TranscriptSegment& segment);
// One warning for all of them, if there are any.
void warn_about_gaps(std::span<const speech::Gap> gaps, Reporter& reporter);

}  // namespace nopal::engine
