// What a model's logits say about its next token.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace nopal::router {

struct TokenOdds {
  float log_probability;
  float entropy;  // of the whole choice, in nats
};

class Odds {
 public:
  explicit Odds(std::size_t vocabulary);

  // It keeps a copy, since a sampler may overwrite them. It allocates nothing.
  void read(std::span<const float> logits);
  TokenOdds of(std::int32_t token) const;

 private:
  std::vector<float> logits_;  // in whole blocks
  std::vector<float> largest_of_block_;
  float log_total_ = 0;
  float entropy_ = 0;
};

}  // namespace nopal::router
