#include <algorithm>
#include <cmath>

#include "models/audio/reader.h"

namespace nopal::audio {

std::vector<float> read_whole(const Path& path, Reporter& reporter) {
  const std::unique_ptr<Reader> reader = open_file(path, reporter);
  std::vector<float> samples;
  while (reader->read(samples, reporter)) {
    reporter.progress("reading audio", static_cast<double>(samples.size()) / kSampleRate, reader->seconds());
  }
  return samples;
}

bool tame(std::span<float> samples) {
  bool are_finite = true;
  for (float& sample : samples) {
    are_finite &= std::isfinite(sample);
    sample = std::isfinite(sample) ? std::clamp(sample, -1.0F, 1.0F) : 0;
  }
  return are_finite;
}

}  // namespace nopal::audio
