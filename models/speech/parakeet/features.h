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
  std::size_t lead = 0;  // the zeros that a convolution sees before it
  std::vector<float> values;

  // The shape of a convolution's output, with no values yet.
  Image convolved(std::size_t new_channels) const {
    return {halved(times, lead), halved(bands, lead), new_channels, lead};
  }
};

class Spectrogram {
 public:
  explicit Spectrogram(const Shape::Encoder& shape);

  // Logarithms, standardised in each band unless the model is cache-aware. Empty for fewer than two hops of audio.
  Image measure(host::ThreadTeam& team, Samples samples) const;

 private:
  Shape::Encoder shape_;
  MelSpectrum spectrum_;
};

// For each band of the halved image at one of its times, kTaps neighbours, which are zero beyond the edges.
void append_neighbourhoods(const Image& image, std::size_t time, std::vector<float>& rows);

// The first convolution's input, at each place of its output.
Image make_patches(const Image& spectrogram);

}  // namespace nopal::speech::parakeet
