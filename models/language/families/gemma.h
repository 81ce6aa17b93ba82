// What Gemma 3 and Gemma 4 share: norms on both sides of each block, and mostly layers with a sliding window.
#pragma once

#include <vector>

#include "models/language/families/decoder.h"
#include "models/language/families/families.h"

namespace nopal::language {

class Gemma : public Family {
 public:
  const Attention& attention(std::uint32_t layer) const { return attention_[layer]; }
  std::uint32_t hidden_width() const { return hidden_width_; }

 protected:
  // The attention is left without frequencies.
  explicit Gemma(const JsonFields& config);

  // `cache` is as for Decoder::attend.
  static void add_blocks(Decoder& decoder, const Attention& attention, const npl_state*& cache,
                         std::uint32_t hidden_width);

  std::vector<Attention> attention_;  // by layer
  std::uint32_t hidden_width_;
  float logit_cap_;
};

}  // namespace nopal::language
