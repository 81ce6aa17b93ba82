// An app's PCM, as a device or the system's decoder gives it, to the samples that the models take.
#pragma once

#include "media/audio/mixer.h"
#include "media/audio/reader.h"
#include "media/audio/sinc_resampler.h"

namespace nopal::audio {

struct PcmFormat {
  bool is_float = false;  // 32-bit floats from -1 to 1, or else 16-bit integers
  std::uint32_t rate = kSampleRate;
  std::size_t channels = 1;  // interleaved

  bool operator==(const PcmFormat&) const = default;
};

// Follows one source, in pieces of any number of frames.
class PcmConverter {
 public:
  explicit PcmConverter(const PcmFormat& format)
      : format_(format), mixer_(format.channels, format.rate), resampler_(format.rate, kSampleRate) {}

  const PcmFormat& format() const { return format_; }

  // Both append mono samples at kSampleRate. The bytes may have any alignment.
  void push(std::span<const std::byte> bytes, std::vector<float>& samples);
  void finish(std::vector<float>& samples) { resampler_.finish(samples); }

 private:
  PcmFormat format_;
  ScaleCheck scale_;
  Mixer mixer_;
  SincResampler resampler_;
};

}  // namespace nopal::audio
