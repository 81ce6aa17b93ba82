// From audio to what the subsampling graphs take. They hold no convolution, so each row brings its own neighbourhood.
#pragma once

#include "models/speech/mel.h"
#include "models/speech/parakeet/shape.h"

namespace nopal::speech::parakeet {

constexpr std::size_t kWindow = 400, kTransform = 512;
constexpr double kPreemphasis = 0.97;
// A neighbourhood of the spectrogram, and 1 to bring in the bias.
constexpr std::uint32_t kPatchWidth = kTaps + 1;

// Values by time, then frequency, then channel.
struct Image {
  std::size_t times = 0;
  std::size_t bands = 0;
  std::size_t channels = 0;
  std::vector<float> values;
};

// What a convolution of stride 2 leaves.
constexpr std::size_t halved(std::size_t size) { return (size + 1) / 2; }

class Spectrogram {
 public:
  explicit Spectrogram(std::size_t bands);

  // Logarithms, standardised in each band. Empty for fewer than two hops of audio.
  Image measure(host::ThreadTeam& team, Samples samples) const;

 private:
  std::size_t bands_;
  MelSpectrum spectrum_;
};

// For each band of the halved image at one of its times, kTaps neighbours, which are zero beyond the edges.
void append_neighbourhoods(const Image& image, std::size_t time, std::vector<float>& rows);

// The first convolution's input, at each place of its output.
Image make_patches(const Image& spectrogram);

}  // namespace nopal::speech::parakeet
