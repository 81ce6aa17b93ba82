// The part of a recording whose segments are still to come.
#pragma once

#include <algorithm>
#include <vector>

#include "models/speech/recognizer.h"

namespace nopal::engine {

// Times are the recording's, and are clamped to what it holds.
class RecentAudio {
 public:
  void add(speech::Samples samples) { samples_.insert(samples_.end(), samples.begin(), samples.end()); }

  void forget_before(double time) {
    const std::size_t spent = index_at(time);
    samples_.erase(samples_.begin(), samples_.begin() + static_cast<std::ptrdiff_t>(spent));
    first_ += spent;
  }

  speech::Samples between(double start, double end) const {
    return speech::Samples(samples_).first(index_at(std::max(start, end))).subspan(index_at(start));
  }

 private:
  std::size_t index_at(double time) const {
    const auto sample = static_cast<std::size_t>(std::max(0.0, time) * speech::kSampleRate);
    return std::min(std::max(sample, first_) - first_, samples_.size());
  }

  std::vector<float> samples_;
  std::size_t first_ = 0;  // of those, in the recording
};

}  // namespace nopal::engine
