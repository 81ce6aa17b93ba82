#include "models/speech/mel.h"

#include <algorithm>
#include <cmath>
#include <kissfft/kissfft.hh>
#include <numbers>
#include <numeric>

#include "models/speech/recognizer.h"

namespace nopal::speech {
namespace {

constexpr std::size_t kFramesPerTask = 32;

// The scale is linear up to 1 kHz, and logarithmic above.
constexpr double kKneeHertz = 1000, kKneeMel = 15;
double log_step() { return std::log(6.4) / 27; }

double to_hertz(double mel) {
  return mel < kKneeMel ? mel * kKneeHertz / kKneeMel : kKneeHertz * std::exp((mel - kKneeMel) * log_step());
}

}  // namespace

MelSpectrum::MelSpectrum(std::vector<float> window, std::size_t bands, MelKind kind)
    : window_(std::move(window)), bands_(bands), kind_(kind) {
  constexpr double kHtkKneeHertz = 700;
  const double highest = kKneeMel + std::log(kSampleRate / 2.0 / kKneeHertz) / log_step();
  const auto edge = [&](std::size_t i) {
    if (kind == MelKind::kHtkMagnitude)
      return kHtkKneeHertz *
             (std::pow(1 + kSampleRate / 2.0 / kHtkKneeHertz, static_cast<double>(i) / static_cast<double>(bands + 1)) -
              1);
    return to_hertz(highest * static_cast<double>(i) / static_cast<double>(bands + 1));
  };
  for (std::size_t b = 0; b < bands; ++b) {
    const double low = edge(b), middle = edge(b + 1), high = edge(b + 2);
    // The top band ends at the last bin, which therefore counts for nothing; nor does the first.
    for (std::size_t bin = 1; bin < window_.size() / 2; ++bin) {
      const double hertz = static_cast<double>(bin * kSampleRate) / static_cast<double>(window_.size());
      const double height = std::min((hertz - low) / (middle - low), (high - hertz) / (high - middle));
      if (height <= 0) continue;
      if (bands_[b].weights.empty()) bands_[b].first_bin = bin;
      bands_[b].weights.push_back(
          static_cast<float>(kind == MelKind::kHtkMagnitude ? height : height * 2 / (high - low)));
    }
  }
}

std::vector<float> MelSpectrum::measure(host::ThreadTeam& team, std::span<const float> samples, std::size_t hop) const {
  const std::size_t size = window_.size(), frames = samples.size() < size ? 0 : (samples.size() - size) / hop + 1;
  struct Workspace {
    kissfft<float> transform;
    std::vector<float> values;
    std::vector<std::complex<float>> spectrum;
  };
  std::vector<Workspace> workspaces(
      team.size(), {{size / 2, false}, std::vector<float>(size), std::vector<std::complex<float>>(size / 2)});
  std::vector<float> result(frames * bands_.size());

  team.for_each((frames + kFramesPerTask - 1) / kFramesPerTask, [&](std::size_t task, std::size_t thread) {
    auto& [transform, values, spectrum] = workspaces[thread];
    for (std::size_t frame = task * kFramesPerTask; frame < std::min(frames, (task + 1) * kFramesPerTask); ++frame) {
      std::transform(window_.begin(), window_.end(), &samples[frame * hop], values.begin(), std::multiplies());
      transform.transform_real(values.data(), spectrum.data());
      std::ranges::transform(spectrum, values.begin(),
                             [](auto z) { return z.real() * z.real() + z.imag() * z.imag(); });
      for (std::size_t bin = 0; kind_ == MelKind::kHtkMagnitude && bin < size / 2; ++bin)
        values[bin] = std::sqrt(values[bin]);
      std::ranges::transform(bands_, &result[frame * bands_.size()], [&values = values](const Band& band) {
        return std::inner_product(band.weights.begin(), band.weights.end(), &values[band.first_bin], 0.0F);
      });
    }
  });
  return result;
}

std::vector<float> hann_window(std::size_t size, std::size_t period) {
  std::vector<float> window(size);
  for (std::size_t i = 0; i < size; ++i) {
    window[i] = static_cast<float>(
        (1 - std::cos(2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(period))) / 2);
  }
  return window;
}

}  // namespace nopal::speech
