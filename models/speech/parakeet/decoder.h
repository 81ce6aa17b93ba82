// Greedy decoding of what an engine has heard.
#pragma once

#include "models/speech/parakeet/engine.h"
#include "models/speech/words.h"

namespace nopal::speech::parakeet {

// A token that is to be shown, and its frames.
struct Emission {
  text::Token token;
  std::size_t begin;
  std::size_t end;
  double probability;
};

// A copy goes on from the same point by itself.
class Decoder {
 public:
  explicit Decoder(Engine& engine) : engine_(&engine), previous_(engine.model().shape.blank) {}

  // Goes on until it reaches frame `end`. A transducer may skip a little beyond it.
  std::vector<Emission> decode(std::size_t end);

  std::size_t frame() const { return frame_; }
  // From now on the engine hears audio that starts so many frames later.
  void shift(std::size_t frames) { frame_ -= frames; }

 private:
  void step_ctc(std::vector<Emission>& emissions);
  void step_transducer(const Shape::Transducer& transducer, std::vector<Emission>& emissions);

  Engine* engine_;
  std::size_t frame_ = 0;
  text::Token previous_;
  Prediction prediction_;
  std::uint32_t tokens_at_frame_ = 0;
};

// No word ends after `seconds`.
std::vector<SpelledWord> spell(const text::Tokenizer& tokenizer, std::span<const Emission> emissions, double seconds);

}  // namespace nopal::speech::parakeet
