#include "engine/speech/transcript.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "models/speech/words.h"

namespace nopal::engine {

std::span<const speech::Word> timed_parts(const TranscriptSegment& segment) {
  return segment.words.empty() ? std::span<const speech::Word>(static_cast<const speech::Word*>(&segment), 1)
                               : segment.words;
}

void append_turns(const TranscriptSegment& segment, const std::function<std::size_t(const speech::Word&)>& speaker_of,
                  std::vector<TranscriptSegment>& turns) {
  if (segment.words.empty()) return turns.push_back({segment, segment.cloud_handoff, speaker_of(segment)});
  for (const speech::Word& word : segment.words) {
    const std::size_t speaker = speaker_of(word);
    if (&word == segment.words.data() || turns.back().speaker != speaker) {
      turns.push_back({{{}, {}, segment.language}, false, speaker});
    }
    speech::append_word(turns.back(), word);
  }
}

std::string clock_time(double seconds, char point) {
  const long long ms = std::llround(seconds * 1000);
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60, point, ms % 1000);
}

std::string speaker_name(const TranscriptSegment& segment) {
  return segment.speaker == 0 ? "" : fmt::format("Speaker {}", segment.speaker);
}

void warn_about_gaps(std::span<const speech::Gap> gaps, Reporter& reporter) {
  constexpr std::size_t kMaxListed = 20;
  if (gaps.empty()) return;
  std::string list;
  for (const speech::Gap& gap : gaps.first(std::min(gaps.size(), kMaxListed))) {
    list += fmt::format("{}{} to {}", list.empty() ? "" : ", ", clock_time(gap.start), clock_time(gap.end));
  }
  if (gaps.size() > kMaxListed) list += fmt::format(", and {} more", gaps.size() - kMaxListed);
  reporter.warn("there may be speech that could not be transcribed: " + list);
}

}  // namespace nopal::engine
