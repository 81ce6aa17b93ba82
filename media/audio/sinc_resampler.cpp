#include "media/audio/sinc_resampler.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace nopal::audio {
namespace {

// With Blackman's window, these pass 85% of the narrower band, and stop what would alias.
constexpr std::size_t kZeroCrossings = 36, kStepsPerCrossing = 256;
constexpr float kCutoff = 0.925F;

// One half of the filter, and then zeros for the taps that lie just outside it.
const std::vector<float>& sinc_table() {
  static const std::vector<float> kTable = [] {
    std::vector<float> table((kZeroCrossings + 3) * kStepsPerCrossing);
    table[0] = 1;
    for (std::size_t i = 1; i < kZeroCrossings * kStepsPerCrossing; ++i) {
      const double x = std::numbers::pi * static_cast<double>(i) / kStepsPerCrossing, angle = x / kZeroCrossings;
      table[i] = static_cast<float>(std::sin(x) / x * (0.42 + 0.5 * std::cos(angle) + 0.08 * std::cos(2 * angle)));
    }
    return table;
  }();
  return kTable;
}

}  // namespace

SincResampler::SincResampler(std::uint32_t from, std::uint32_t to)
    : from_(from),
      to_(to),
      cutoff_(kCutoff * std::min(1.0F, static_cast<float>(to) / static_cast<float>(from))),
      reach_(static_cast<std::size_t>(kZeroCrossings / cutoff_) + 1),
      held_(reach_),
      position_(reach_ * to_) {}

void SincResampler::push(std::span<const float> samples, std::vector<float>& output) {
  if (from_ == to_) {
    output.insert(output.end(), samples.begin(), samples.end());
    return;
  }
  const std::vector<float>& table = sinc_table();
  held_.insert(held_.end(), samples.begin(), samples.end());
  for (; position_ / to_ + reach_ < held_.size(); position_ += from_) {
    const float* first = held_.data() + (position_ / to_ - reach_);
    const float centre = static_cast<float>(reach_) + static_cast<float>(position_ % to_) / static_cast<float>(to_);
    float sum = 0;
    for (std::size_t tap = 0; tap <= 2 * reach_; ++tap) {
      const float place = std::abs(static_cast<float>(tap) - centre) * (cutoff_ * kStepsPerCrossing);
      const auto step = static_cast<std::size_t>(place);
      sum += first[tap] * (table[step] + (place - static_cast<float>(step)) * (table[step + 1] - table[step]));
    }
    output.push_back(sum * cutoff_);
  }
  const std::size_t used = position_ / to_ - reach_;
  held_.erase(held_.begin(), held_.begin() + static_cast<std::ptrdiff_t>(used));
  position_ -= used * to_;
}

void SincResampler::finish(std::vector<float>& output) {
  if (from_ != to_) push(std::vector<float>(reach_), output);
}

}  // namespace nopal::audio
