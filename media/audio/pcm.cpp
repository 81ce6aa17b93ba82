#include "media/audio/pcm.h"

#include <algorithm>
#include <cstring>

namespace nopal::audio {

void PcmConverter::push(std::span<const std::byte> bytes, std::vector<float>& samples) {
  const std::size_t width = format_.is_float ? sizeof(float) : sizeof(std::int16_t), frame = width * format_.channels;
  if (bytes.size() % frame != 0) {
    fail(ErrorKind::kInvalidArgument, "the PCM has {} bytes, which is not a whole number of frames of {}", bytes.size(),
         frame);
  }
  std::vector<float> block;
  while (!bytes.empty()) {
    // The mixer follows the channels' levels a tenth of a second at a time.
    block.resize(std::min(bytes.size(), format_.rate / 10 * frame) / width);
    for (float& sample : block) {
      std::int16_t integer = 0;
      std::memcpy(format_.is_float ? static_cast<void*>(&sample) : &integer, bytes.data(), width);
      if (!format_.is_float) sample = static_cast<float>(integer) / 32768;
      bytes = bytes.subspan(width);
    }
    scale_.check(block);
    sanitize_samples(block);
    resampler_.push(mixer_.mix(block), samples);
  }
}

}  // namespace nopal::audio
