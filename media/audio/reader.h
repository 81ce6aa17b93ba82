// Audio from a file, a pipe or a microphone, as a stream of mono samples at kSampleRate, from -1 to 1.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "support/error.h"
#include "support/file.h"
#include "support/reporter.h"

namespace nopal::audio {

constexpr std::size_t kSampleRate = 16000;
// Of a source.
constexpr std::uint32_t kMinRate = 1000, kMaxRate = 3'000'000;

class Reader {
 public:
  virtual ~Reader() = default;

  // Appends the next tenth of a second or so; false at the end. It waits only for a moment, so that the caller can
  // stop, and may then append nothing. Damage ends the audio with a warning, or is an error if nothing came before it.
  virtual bool read(std::vector<float>& samples, Reporter& reporter) = 0;
  // The likely length, or 0 if it is unknown.
  virtual double seconds() const { return 0; }
  // Of each channel or track before they were mixed, in what the last read appended. Empty if there is only one.
  virtual std::span<const double> channel_energies() const { return {}; }
};

// A file's audio tracks count from 1. By default, the main one is read with those that take turns with it.
constexpr int kDefaultTracks = 0, kAllTracks = -1;

// Copies an app's samples, which are mono at kSampleRate.
std::unique_ptr<Reader> open_samples(std::span<const float> samples);
// The format is detected from the contents. The path may name a pipe.
std::unique_ptr<Reader> open_file(const Path& path, Reporter& reporter, int track = kDefaultTracks);
// The bytes of a file. `name` is for errors and warnings.
std::unique_ptr<Reader> open_bytes(std::string_view bytes, const std::string& name, Reporter& reporter);
// What does not begin like an audio file is taken for 16-bit little-endian samples, mono at kSampleRate.
std::unique_ptr<Reader> open_standard_input(Reporter& reporter, int track = kDefaultTracks);
// `device` is an ALSA name, such as "default". It records from now on, whether or not it is being read.
std::unique_ptr<Reader> open_microphone(const std::string& device);

// Clamps samples to -1..1, and silences those that are not finite. Returns whether all were finite.
bool sanitize_samples(std::span<float> samples);

// Refuses floats on an integer's scale, such as -32768..32767, which clamping would turn into noise. Audio that only
// clips, or has a burst of wild samples, passes. One object follows one source, in pieces of any size.
class ScaleCheck {
 public:
  // `source` and `kind` are for the error.
  explicit ScaleCheck(std::string source = "the audio", ErrorKind kind = ErrorKind::kInvalidArgument)
      : source_(std::move(source)), kind_(kind) {}

  void check(std::span<const float> samples);

 private:
  std::string source_;
  ErrorKind kind_;
  int excess_ = 0;  // recent samples that were far out of range, less those that were in range
};

}  // namespace nopal::audio
