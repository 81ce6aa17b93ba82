// Speech with its long pauses left out, and the way back from its times to the recording's.
#pragma once

#include <span>
#include <vector>

#include "models/speech/pipeline/frame.h"

namespace nopal::speech {

class Piece {
 public:
  explicit Piece(std::span<const Frame> frames);

  Samples samples() const { return samples_; }
  // All that follows needs at least one frame.

  // When it begins in the recording.
  double start() const { return marks_.front().index * kFrameSeconds; }

  // These take a segment whose times count from the piece's start.
  Samples samples_of(const Segment& segment) const;
  // Whether there is text, and either the detector or the recognizer is sure of it. Models invent text for noise.
  bool bears_out(const Segment& segment) const;
  // Gives it and its words the recording's times, without the silence at their edges.
  void restore_times(Segment& segment) const;

 private:
  std::span<const Mark> marks_of(const Word& text) const;
  void restore(Word& text) const;

  std::vector<float> samples_;
  std::vector<Mark> marks_;
};

}  // namespace nopal::speech
