#include "models/speech/parakeet/features.h"

#include <algorithm>
#include <cmath>

namespace nopal::speech::parakeet {
namespace {

constexpr float kMinPower = 0x1p-24F;
constexpr double kMinDeviation = 1e-5;

std::vector<float> centred_window() {
  std::vector<float> window(kTransform);
  std::ranges::copy(hann_window(kWindow, kWindow - 1), window.begin() + (kTransform - kWindow) / 2);
  return window;
}

void standardise(Image& image, std::size_t band) {
  const auto at = [&](std::size_t time) -> float& { return image.values[time * image.bands + band]; };
  const auto count = static_cast<double>(image.times);
  double mean = 0, squares = 0;
  for (std::size_t time = 0; time < image.times; ++time) mean += at(time) / count;
  for (std::size_t time = 0; time < image.times; ++time) squares += (at(time) - mean) * (at(time) - mean);
  const double deviation = std::sqrt(squares / (count - 1)) + kMinDeviation;
  for (std::size_t time = 0; time < image.times; ++time) at(time) = static_cast<float>((at(time) - mean) / deviation);
}

void append_neighbourhood(const Image& image, std::size_t time, std::size_t band, std::vector<float>& rows) {
  for (std::size_t tap = 0; tap < kTaps; ++tap) {
    // Both wrap around before the start.
    const std::size_t t = 2 * time + tap / kKernel - image.lead, b = 2 * band + tap % kKernel - image.lead;
    if (t < image.times && b < image.bands) {
      const float* place = &image.values[(t * image.bands + b) * image.channels];
      rows.insert(rows.end(), place, place + image.channels);
    } else {
      rows.resize(rows.size() + image.channels);
    }
  }
}

}  // namespace

Spectrogram::Spectrogram(const Shape::Encoder& shape) : shape_(shape), spectrum_(centred_window(), shape.bands) {}

Image Spectrogram::measure(host::ThreadTeam& team, Samples samples) const {
  const std::size_t times = samples.size() / kHop;
  if (times < 2) return {};
  std::vector<float> padded(samples.size() + kTransform);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    padded[kTransform / 2 + i] = samples[i] - (i == 0 ? 0 : static_cast<float>(kPreemphasis) * samples[i - 1]);
  }
  Image image{times, shape_.bands, 1, shape_.lead(), spectrum_.measure(team, padded, kHop)};
  image.values.resize(times * image.bands);
  for (float& value : image.values) value = std::log(value + kMinPower);
  for (std::size_t band = 0; band < image.bands && !shape_.is_cache_aware(); ++band) standardise(image, band);
  return image;
}

void append_neighbourhoods(const Image& image, std::size_t time, std::vector<float>& rows) {
  for (std::size_t band = 0; band < halved(image.bands, image.lead); ++band)
    append_neighbourhood(image, time, band, rows);
}

Image make_patches(const Image& spectrogram) {
  Image patches = spectrogram.convolved(kPatchWidth);
  patches.values.reserve(patches.times * patches.bands * kPatchWidth);
  for (std::size_t time = 0; time < patches.times; ++time) {
    for (std::size_t band = 0; band < patches.bands; ++band) {
      append_neighbourhood(spectrogram, time, band, patches.values);
      patches.values.push_back(1);
    }
  }
  return patches;
}

}  // namespace nopal::speech::parakeet
