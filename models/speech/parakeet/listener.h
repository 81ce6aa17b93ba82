// Buffered streaming: each step encodes the open audio again, with some that went before it, and decodes for good all
// but the end, of which too little has been heard.
#pragma once

#include "models/speech/parakeet/decoder.h"

namespace nopal::speech::parakeet {

class Listener {
 public:
  explicit Listener(Engine& engine) : engine_(engine), decoder_(engine) {}

  Captions listen(Samples fresh, bool is_end, Reporter& reporter);

 private:
  // Decodes the start of the buffer, and returns what follows the settled tokens.
  std::vector<Emission> step(bool is_end);
  void drop_old_audio();

  Engine& engine_;
  Decoder decoder_;
  std::vector<float> buffer_;
  std::vector<Emission> settled_;  // but not yet confirmed, since their word may go on
};

}  // namespace nopal::speech::parakeet
