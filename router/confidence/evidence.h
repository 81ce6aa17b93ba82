// What an answer has shown so far of how sure its model is.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "router/confidence/odds.h"

namespace nopal::router {

// Only its constructor allocates.
class Evidence {
 public:
  // The states of the first `window` tokens count, and the odds of the first `doubt_window`. A `hidden_width` of 0
  // ignores the states.
  Evidence(std::size_t window, std::size_t doubt_window, std::size_t hidden_width);

  // Forgets the tokens so far, but not what they repeated.
  void restart();

  // `hidden` is the state from which the token was predicted.
  void add(std::int32_t token, TokenOdds odds, std::span<const float> hidden);

  std::size_t tokens() const { return tokens_; }
  double mean_log_probability() const;
  // In nats, from the tokens' surprise and entropy.
  double doubt() const;
  // The longest run of tokens that only repeat earlier parts of the answer.
  std::size_t longest_repeat() const { return longest_repeat_; }
  // The state after the prompt, then the answer's mean state, in which the hardest tokens weigh most.
  std::span<const float> states() const { return states_; }

 private:
  void add_state(std::span<const float> hidden, float weight);
  void look_for_repeat(std::int32_t token);

  std::size_t window_;
  std::size_t doubt_window_;
  std::size_t tokens_ = 0;
  double log_probability_ = 0;
  double squared_entropy_ = 0;
  std::vector<float> states_;
  float states_weight_ = 0;
  std::uint64_t last_four_ = 0;
  std::array<std::uint32_t, 1024> seen_{};  // hashes of four tokens in a row
  std::size_t repeat_ = 0;
  std::size_t longest_repeat_ = 0;
};

}  // namespace nopal::router
