// Live captions by a cache-aware model, which encodes and decodes each chunk once, when it is whole.
#pragma once

#include "models/speech/parakeet/decoder.h"

namespace nopal::speech::parakeet {

class CacheAwareStream {
 public:
  explicit CacheAwareStream(Engine& engine) : engine_(engine), decoder_(engine) {}

  Captions transcribe_live(Samples fresh, bool is_end, Reporter& reporter);

 private:
  // Encodes and decodes the next chunks. False if there are none.
  bool step(bool is_end);

  Engine& engine_;
  Decoder decoder_;
  std::vector<float> buffer_;
  std::vector<Emission> open_;      // of a word that may go on
  std::size_t dropped_frames_ = 0;  // of the utterance, before the buffer
  std::size_t cached_end_ = 0;      // of the utterance's frames that are encoded
};

}  // namespace nopal::speech::parakeet
