#include "media/audio/reader.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "media/audio/decoder.h"
#include "media/audio/mixer.h"
#include "media/audio/resampler.h"
#include "support/error.h"

namespace nopal::audio {
namespace {

constexpr std::size_t kMaxBlock = 1 << 18;
constexpr std::size_t kSignatureBytes = 12;

class DecodedReader : public Reader {
 public:
  DecodedReader(std::unique_ptr<Decoder> decoder, std::string name)
      : decoder_(std::move(decoder)),
        format_(decoder_->format),
        name_(std::move(name)),
        mixer_(format_.channels, format_.rate),
        resampler_(format_.rate, kSampleRate),
        block_(std::min<std::size_t>(format_.rate / 10, kMaxBlock / format_.channels) * format_.channels) {}

  bool read(std::vector<float>& samples, Reporter& reporter) override {
    if (!decoder_) return false;
    const std::size_t before = samples.size();
    if (const std::optional<std::size_t> count = decoder_->decode(block_, reporter)) {
      const std::span frames(block_.data(), *count * format_.channels);
      scale_.check(frames);
      if (!sanitize_samples(frames) && !std::exchange(has_warned_of_non_finite_, true)) {
        reporter.warn(fmt::format("{} has samples that are not numbers; they count as silence", name_));
      }
      resampler_.push(mixer_.mix(frames), samples);
      frames_read_ += *count;
    } else {
      resampler_.finish(samples);
      report(std::exchange(decoder_, nullptr)->damage, reporter);
    }
    sanitize_samples(std::span(samples).subspan(before));
    return true;
  }

  double seconds() const override { return static_cast<double>(format_.frames) / format_.rate; }
  std::span<const double> channel_energies() const override { return mixer_.energies(); }

 private:
  void report(const std::string& damage, Reporter& reporter) const {
    if (frames_read_ == 0) fail(ErrorKind::kBadFile, "{} {}", name_, damage.empty() ? "holds no audio" : damage);
    if (damage.empty()) return;
    reporter.warn(fmt::format("{} {}; using the {:.1f} s that could be read", name_, damage,
                              static_cast<double>(frames_read_) / format_.rate));
  }

  std::unique_ptr<Decoder> decoder_;  // null after the end
  Format format_;
  std::string name_;
  ScaleCheck scale_{name_, ErrorKind::kBadFile};
  Mixer mixer_;
  Resampler resampler_;
  std::vector<float> block_;
  std::uint64_t frames_read_ = 0;
  bool has_warned_of_non_finite_ = false;
};

// MP4 or Matroska, which only ffmpeg reads.
bool is_container(std::string_view head) { return head.find("ftyp") == 4 || head.starts_with("\x1a\x45\xdf\xa3"); }

bool has_signature(std::string_view head) {
  using namespace std::string_view_literals;
  constexpr std::string_view kSignatures[] = {"RIFF",        "RIFX",  "RF64",  "riff", "fLaC", "OggS",
                                              "ID3\2",       "ID3\3", "ID3\4", "FORM", "caff", ".snd",
                                              "#!AMR",       "FLV\1", "wvpk",  "MAC ", "TTA1", "\x30\x26\xb2\x75",
                                              "\0\0\1\xba"sv};
  return std::ranges::any_of(kSignatures, [&](std::string_view signature) { return head.starts_with(signature); }) ||
         is_container(head);
}

// The length of the MP3 frame, AAC (ADTS) frame or MPEG-TS packet that has this header, or 0 if it is none.
std::size_t frame_length(std::string_view header) {
  const auto byte = [&](std::size_t at) -> std::size_t { return static_cast<std::uint8_t>(header[at]); };
  if (byte(0) == 0x47 && (byte(3) & 0x30) != 0) return 188;
  if (byte(0) != 0xff) return 0;
  if ((byte(1) & 0xf6) == 0xf0) return (byte(3) & 3) << 11 | byte(4) << 3 | byte(5) >> 5;
  constexpr std::size_t kRates[] = {44100, 48000, 32000};
  constexpr std::size_t kKilobits[2][16] = {{0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160},
                                            {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320}};
  const std::size_t version = byte(1) >> 3 & 3, rate = byte(2) >> 2 & 3, padding = byte(2) >> 1 & 1;
  if ((byte(1) & 0xe6) != 0xe2 || rate == 3) return 0;
  // MPEG-2 halves both the rate and the samples in a frame. MPEG-2.5 halves the rate again.
  return (version == 0 ? 288'000 : 144'000) * kKilobits[version == 3 ? 1 : 0][byte(2) >> 4] / kRates[rate] + padding;
}

// These formats have no signature, and raw samples can look like one header, so several must follow each other.
bool starts_with_frames(Input& input, Reporter& reporter) {
  constexpr std::size_t kFrames = 5, kHeaderBytes = 6;
  for (std::size_t frame = 0, start = 0; frame < kFrames; ++frame) {
    const std::string_view bytes = input.peek(start + kHeaderBytes, reporter);
    if (bytes.size() < start + kHeaderBytes) return false;
    const std::string_view header = bytes.substr(start);
    // A constant signal repeats its "header" at every sample.
    if (frame_length(header) < kHeaderBytes || header.substr(0, 4) == header.substr(2)) return false;
    start += frame_length(header);
  }
  return true;
}

std::unique_ptr<Decoder> find_decoder(Input input, bool may_be_raw, int track, Reporter& reporter) {
  const std::string head(input.peek(kSignatureBytes, reporter));
  if (head.empty()) fail(ErrorKind::kBadFile, "{} is empty", input.name());
  if (may_be_raw && !has_signature(head) && !starts_with_frames(input, reporter))
    return open_raw(std::move(input), kSampleRate);
  if (is_container(head) || track > 1) return open_through_ffmpeg(std::move(input).seekable(reporter), track, reporter);
  if (auto decoder = open_wav(input, reporter)) return decoder;
  const File file = std::move(input).seekable(reporter);
  if (auto decoder = open_mp3(file)) return decoder;
  if (auto decoder = open_sound_file(file)) return decoder;
  return open_through_ffmpeg(file, track, reporter);
}

std::unique_ptr<Reader> open_reader(File file, bool may_be_raw, int track, Reporter& reporter) {
  const std::string name = file.path().string();
  std::unique_ptr<Decoder> decoder = find_decoder(Input(std::move(file)), may_be_raw, track, reporter);
  if (const std::uint32_t rate = decoder->format.rate; rate < kMinRate || rate > kMaxRate) {
    fail(ErrorKind::kBadFile, "{} has a rate of {} samples a second, but the rate must be from {} to {}", name, rate,
         kMinRate, kMaxRate);
  }
  return std::make_unique<DecodedReader>(std::move(decoder), name);
}

}  // namespace

std::unique_ptr<Reader> open_file(const Path& path, Reporter& reporter, int track) {
  return open_reader(File::open(path), false, track, reporter);
}

// The decoders' libraries read only files. This one has no name, so it goes when it is closed.
std::unique_ptr<Reader> open_bytes(std::string_view bytes, const std::string& name, Reporter& reporter) {
  File file = temporary_file();
  file.write_at(0, std::as_bytes(std::span(bytes)));
  return open_reader(File::duplicate(file.descriptor(), name), false, kDefaultTracks, reporter);
}

std::unique_ptr<Reader> open_standard_input(Reporter& reporter, int track) {
  return open_reader(File::duplicate(STDIN_FILENO, "standard input"), true, track, reporter);
}

}  // namespace nopal::audio
