// Silero's first layer, whose stored weights are a Fourier transform under a Hann window.
#pragma once

#include <cstddef>

namespace nopal::speech {

constexpr std::size_t kContextSamples = 64;
constexpr std::size_t kSpectra = 4, kBins = 129;

// `samples` are a frame, after the end of the one before. Writes kSpectra runs of kBins magnitudes.
void frame_spectra(const float* samples, float gain, float* magnitudes);

}  // namespace nopal::speech
