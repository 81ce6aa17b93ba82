#include "router/confidence/evidence.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace nopal::router {

Evidence::Evidence(std::size_t window, std::size_t doubt_window, std::size_t hidden_width)
    : window_(window), doubt_window_(doubt_window), states_(2 * hidden_width) {}

void Evidence::restart() {
  tokens_ = 0;
  log_probability_ = squared_entropy_ = states_weight_ = 0;
  std::ranges::fill(states_, 0.F);
}

void Evidence::add(std::int32_t token, TokenOdds odds, std::span<const float> hidden) {
  constexpr float kMinWeight = 1e-3F;
  if (tokens_ < doubt_window_) {
    log_probability_ += odds.log_probability;
    squared_entropy_ += odds.entropy * odds.entropy;
  }
  if (tokens_ < window_ && !states_.empty()) add_state(hidden, odds.entropy + kMinWeight);
  look_for_repeat(token);
  ++tokens_;
}

double Evidence::mean_log_probability() const { return log_probability_ / std::min(tokens_, doubt_window_); }

// Squaring keeps the few tokens that carry the answer from drowning in those that restate the question. Entropy runs at
// about twice the surprise, so halving it gives the two equal weight.
double Evidence::doubt() const {
  return (std::sqrt(squared_entropy_ / std::min(tokens_, doubt_window_)) / 2 - mean_log_probability()) / 2;
}

void Evidence::add_state(std::span<const float> hidden, float weight) {
  const std::size_t width = hidden.size();
  const float norm = std::sqrt(std::transform_reduce(hidden.begin(), hidden.end(), hidden.begin(), 0.F) / width);
  if (!std::isnormal(norm)) return;
  states_weight_ += weight;
  const float share = weight / states_weight_, scale = 1 / norm;
  for (std::size_t i = 0; i < width; ++i) states_[width + i] += share * (hidden[i] * scale - states_[width + i]);
  if (tokens_ == 0) std::copy_n(states_.begin() + width, width, states_.begin());
}

void Evidence::look_for_repeat(std::int32_t token) {
  last_four_ = last_four_ << 16 | static_cast<std::uint16_t>(token + 1);
  const std::uint64_t mixed = last_four_ * 0x9E3779B97F4A7C15;
  const auto hash = static_cast<std::uint32_t>(mixed >> 32) | 1;
  repeat_ = std::exchange(seen_[(mixed >> 54) % seen_.size()], hash) == hash ? repeat_ + 1 : 0;
  longest_repeat_ = std::max(longest_repeat_, repeat_);
}

}  // namespace nopal::router
