// The resampler of an app's own samples. Files go through soxr, which is faster, but whose licence makes it hard to
// link into an app.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace nopal::audio {

// One channel, through a windowed sinc. The output does not depend on how the input is cut into pieces.
class SincResampler {
 public:
  SincResampler(std::uint32_t from, std::uint32_t to);

  // Both append to `output`. Nothing may follow `finish`.
  void push(std::span<const float> samples, std::vector<float>& output);
  void finish(std::vector<float>& output);

 private:
  std::uint64_t from_;
  std::uint64_t to_;
  float cutoff_;             // as a share of the input's Nyquist frequency
  std::size_t reach_;        // the input samples that an output needs on each side
  std::vector<float> held_;  // the input that is still needed
  std::uint64_t position_;   // of the next output in `held_`, times `to_`
};

}  // namespace nopal::audio
