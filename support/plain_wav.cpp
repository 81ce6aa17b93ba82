#include "support/plain_wav.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace nopal {
namespace {

constexpr std::size_t kWavHeaderBytes = 44, kWavSampleBytes = 2;
constexpr float kWavFullScale = 32768;

std::string little_endian(std::size_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

std::string wav_header(std::size_t samples) {
  using namespace std::string_literals;
  // Its size, integers, one channel, the samples and the bytes of a second, and the bytes and the bits of a sample.
  const std::string format = "\x10\0\0\0\1\0\1\0\x80\x3e\0\0\0\x7d\0\0\2\0\x10\0"s;
  const std::size_t bytes = samples * kWavSampleBytes;
  return "RIFF" + little_endian(kWavHeaderBytes - 8 + bytes, 4) + "WAVEfmt " + format + "data" +
         little_endian(bytes, 4);
}

}  // namespace

std::string to_plain_wav(std::span<const float> samples) {
  std::string file = wav_header(samples.size());
  for (const float sample : samples)
    file += little_endian(std::lrint(std::clamp(sample * kWavFullScale, -kWavFullScale, kWavFullScale - 1)), 2);
  return file;
}

std::optional<std::vector<float>> from_plain_wav(std::string_view file) {
  const std::size_t count = (file.size() - std::min(file.size(), kWavHeaderBytes)) / kWavSampleBytes;
  if (!file.starts_with(wav_header(count))) return std::nullopt;
  std::vector<float> samples;
  for (std::size_t at = kWavHeaderBytes; samples.size() < count; at += kWavSampleBytes) {
    const auto byte = [&](std::size_t i) { return static_cast<std::uint8_t>(file[at + i]); };
    samples.push_back(static_cast<float>(static_cast<std::int16_t>(byte(0) | byte(1) << 8)) / kWavFullScale);
  }
  return samples;
}

}  // namespace nopal
