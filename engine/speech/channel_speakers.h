// Tells speakers apart by the channel or track on which each word is loudest.
#pragma once

#include <deque>
#include <vector>

#include "engine/speech/transcript.h"

namespace nopal::engine {

class ChannelSpeakers {
 public:
  // Takes the channels' energies since the last call, up to this time in the recording.
  void add(double end, std::span<const double> energies);
  void forget_before(double time);

  // Whether most of the sound that it holds is clearly loudest on one channel at a time.
  bool are_separate() const;
  // Cuts the segment wherever its speaker changes.
  std::vector<TranscriptSegment> label(const TranscriptSegment& segment);
  // False while every word has been about as loud on two channels.
  bool has_told_apart() const { return has_told_apart_; }

 private:
  struct Block {
    double end;
    std::vector<double> energies;
  };

  std::size_t speaker_of(const speech::Word& text);

  std::deque<Block> blocks_;
  bool has_told_apart_ = false;
};

}  // namespace nopal::engine
