// A chunk of speech with its long pauses removed, and the mapping from its times to the recording's.
#pragma once

#include <span>
#include <vector>

#include "models/speech/pipeline/frame.h"

namespace nopal::speech {

class Chunk {
 public:
  explicit Chunk(std::span<const Frame> frames);

  Samples samples() const { return samples_; }
  // The methods below need at least one frame.

  // When it begins in the recording.
  double start() const { return scores_.front().start(); }
  double seconds() const { return scores_.size() * kFrameSeconds; }
  // The frames between two times that count from its start. There may be none.
  Scores between(double start, double end) const;
  // A new chunk, of some of those frames.
  Chunk part(Scores scores) const;

  // These take a segment whose times count from the chunk's start.
  // Whether there is text, and either the detector or the recognizer is sure of it. Models invent text for noise.
  // They also do for a laugh or a hesitation, so a short chunk that they once passed over needs a sure recognizer.
  bool confirms(const Segment& segment, bool is_retry = false) const;
  // Gives it and its words the recording's times, without the silence at their edges.
  void restore_times(Segment& segment) const;

 private:
  Scores scores_of(const Word& text) const;
  Samples samples_of(Scores scores) const;
  void restore(Word& text) const;

  std::vector<float> samples_;
  std::vector<FrameScore> scores_;
};

}  // namespace nopal::speech
