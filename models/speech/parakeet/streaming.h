// Buffered streaming: each step transcribes the unconfirmed audio again, with some left context. It carries no decoder
// state, since tokens move between encodings, and a transducer that is out of step repeats words or falls silent.
#pragma once

#include "models/speech/parakeet/decoder.h"

namespace nopal::speech::parakeet {

class StreamingDecoder {
 public:
  explicit StreamingDecoder(Engine& engine) : engine_(engine) {}

  Captions transcribe_live(Samples fresh, bool is_end, Reporter& reporter);

 private:
  // Transcribes the start of the buffer. Returns whether what is left of it needs another step now.
  bool step(bool is_end, bool needs_agreement, std::vector<Word>& confirmed);
  std::size_t first_unconfirmed(std::span<const DecodedWord> words) const;
  double choose_cut(std::span<const DecodedWord> confirmed, double end) const;
  // In the buffer.
  std::size_t frames_before(double time) const;

  Engine& engine_;
  std::vector<float> buffer_;
  std::size_t dropped_frames_ = 0;  // of the utterance, before the buffer
  Word last_confirmed_;
  std::vector<std::string> pending_;
};

}  // namespace nopal::speech::parakeet
