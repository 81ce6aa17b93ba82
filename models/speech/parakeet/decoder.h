// Greedy decoding of the audio that an engine has encoded.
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

class Decoder {
 public:
  explicit Decoder(Engine& engine) : engine_(&engine), previous_(engine.model().shape.blank) {}

  // Goes on until it reaches frame `end`. A transducer may skip a little beyond it.
  std::vector<Emission> decode(std::size_t end);

  // Tells it where it is, once the engine's audio starts elsewhere.
  void move_to(std::size_t frame) { frame_ = frame; }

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
std::vector<DecodedWord> decode_words(const text::Tokenizer& tokenizer, std::span<const Emission> emissions,
                                      double seconds);

}  // namespace nopal::speech::parakeet
