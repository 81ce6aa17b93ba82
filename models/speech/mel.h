// The power or the magnitude of short frames of audio, in bands of a mel scale.
#pragma once

#include <span>
#include <vector>

#include "host/execution/thread_team.h"

namespace nopal::speech {

enum class MelKind {
  kSlaneyPower,   // the bands have equal areas
  kHtkMagnitude,  // the bands have equal heights
};

// Safe to share between threads.
class MelSpectrum {
 public:
  // A frame is as long as `window`, a multiple of 4.
  MelSpectrum(std::vector<float> window, std::size_t bands, MelKind kind = MelKind::kSlaneyPower);

  // A row of bands for each frame that fits `samples`, from its start on and `hop` apart.
  std::vector<float> measure(host::ThreadTeam& team, std::span<const float> samples, std::size_t hop) const;

 private:
  struct Band {
    std::size_t first_bin = 0;
    std::vector<float> weights;
  };

  std::vector<float> window_;
  std::vector<Band> bands_;
  MelKind kind_;
};

// `period` is `size` for a periodic window, and `size` - 1 for a symmetric one.
std::vector<float> hann_window(std::size_t size, std::size_t period);

}  // namespace nopal::speech
