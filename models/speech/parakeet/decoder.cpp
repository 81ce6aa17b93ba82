#include "models/speech/parakeet/decoder.h"

#include <algorithm>
#include <cmath>

namespace nopal::speech::parakeet {
namespace {

text::Token best(std::span<const float> logits) {
  return static_cast<text::Token>(std::ranges::max_element(logits) - logits.begin());
}

double probability(std::span<const float> logits, text::Token token) {
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - logits[token]);
  return std::isfinite(total) ? 1 / total : 0;
}

// The multilingual model's vocabulary has markers such as <|en|> that it does not call special.
bool is_shown(const text::Tokenizer& tokenizer, text::Token token) {
  return !tokenizer.is_special(token) && !tokenizer.piece(token).starts_with("<|");
}

}  // namespace

std::vector<Emission> Decoder::decode(std::size_t end) {
  const Parakeet& model = engine_->model();
  std::vector<Emission> emissions;
  while (frame_ < end)
    model.shape.transducer ? step_transducer(*model.shape.transducer, emissions) : step_ctc(emissions);
  std::erase_if(emissions, [&](const Emission& emission) { return !is_shown(model.tokenizer, emission.token); });
  return emissions;
}

void Decoder::step_ctc(std::vector<Emission>& emissions) {
  const std::span logits = engine_->logits(frame_, {});
  const text::Token token = best(logits);
  if (token != engine_->model().shape.blank) {
    if (token != previous_) emissions.push_back({token, frame_, frame_, probability(logits, token)});
    if (!emissions.empty()) emissions.back().end = frame_ + 1;
  }
  previous_ = token;
  ++frame_;
}

void Decoder::step_transducer(const Shape::Transducer& transducer, std::vector<Emission>& emissions) {
  const Shape& shape = engine_->model().shape;
  if (prediction_.values.empty()) prediction_ = engine_->predict({}, shape.blank);
  const std::span all = engine_->logits(frame_, prediction_), logits = all.first(shape.vocabulary);
  const text::Token token = best(logits);
  const bool is_rnnt = transducer.durations.empty();
  std::size_t duration = is_rnnt ? 0 : transducer.durations[best(all.subspan(shape.vocabulary))];
  if (duration == 0 && (token == shape.blank || ++tokens_at_frame_ >= transducer.most_tokens_a_frame)) duration = 1;
  if (token != shape.blank) {
    emissions.push_back({token, frame_, frame_ + (is_rnnt ? 1 : duration), probability(logits, token)});
    prediction_ = engine_->predict(prediction_, token);
  }
  if (duration > 0) tokens_at_frame_ = 0;
  frame_ += duration;
}

std::vector<DecodedWord> decode_words(const text::Tokenizer& tokenizer, std::span<const Emission> emissions,
                                      double seconds) {
  const auto time = [&](std::size_t frame) {
    return std::min(seconds, static_cast<double>(frame * kFrameSamples) / kSampleRate);
  };
  std::vector<TimedToken> pieces;
  for (const Emission& emission : emissions) {
    pieces.push_back({tokenizer.piece(emission.token), time(emission.begin), time(emission.end), emission.probability});
  }
  return tokens_to_words(pieces);
}

}  // namespace nopal::speech::parakeet
