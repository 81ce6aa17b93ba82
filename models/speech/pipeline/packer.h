// Packs the speech of a recording into pieces that end at pauses. They are as full as the pauses allow, because a
// window of Whisper costs the same however little it holds.
#pragma once

#include <optional>
#include <vector>

#include "models/speech/pipeline/gate.h"
#include "models/speech/pipeline/piece.h"

namespace nopal::speech {

class Packer {
 public:
  Packer();

  // A piece, if this frame completes one.
  std::optional<Piece> push(const Frame& frame);
  // What is left.
  std::optional<Piece> finish();
  // When the speech that is in no piece yet begins.
  std::optional<double> start() const;

 private:
  std::optional<Piece> cut(std::size_t count);

  Gate gate_;
  std::vector<Frame> frames_;
};

}  // namespace nopal::speech
