// M4A, video and the rest: the `ffmpeg` program turns them into a stream of WAV.
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "media/audio/decoder.h"
#include "media/audio/reader.h"
#include "media/audio/tracks.h"
#include "support/json.h"
#include "support/process.h"

namespace nopal::audio {
namespace {

constexpr const char* kUnreadable = "is not audio, or is too damaged to read";
constexpr std::size_t kMaxMixedTracks = 32;
// Playlist formats are left out, since a playlist names other files.
constexpr const char* kContainers =
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,dv,eac3,flac,flv,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nut,ogg,rm,"
    "tta,w64,wav,wtv,wv";

// The file is the program's standard input, so that no name is ever taken for an option or a URL.
Process start_on(const File& file, std::vector<std::string> words, const std::vector<std::string>& output,
                 const File& log) {
  words.insert(words.end(), {"-loglevel", "error", "-protocol_whitelist", "file", "-format_whitelist", kContainers,
                             "-i", "file:/dev/fd/0"});
  words.insert(words.end(), output.begin(), output.end());
  lseek(file.descriptor(), 0, SEEK_SET);
  // In its own process group it does not get Ctrl-C, which would make an interrupted file look damaged.
  return {std::move(words),
          {{STDIN_FILENO, file.descriptor()}, {STDOUT_FILENO, Process::kPipe}, {STDERR_FILENO, log.descriptor()}},
          Process::Group::kOwn};
}

Input output_of(const Process& process, const File& file) {
  if (const std::error_code error = process.start_error()) {
    fail(ErrorKind::kUnsupported,
         "{} is not WAV, FLAC, MP3, Ogg or Opus audio, and M4A and video need ffmpeg, which {}", file.path().string(),
         error == std::errc::no_such_file_or_directory ? "is not installed" : "does not start: " + error.message());
  }
  return Input(File::duplicate(process.output().descriptor(), file.path()));
}

struct Contents {
  double seconds;           // as the file states it, or 0
  std::vector<int> tracks;  // their numbers, with the main one first
};

Contents probe(const File& file, Reporter& reporter) {
  constexpr std::size_t kMaxReportBytes = 1 << 16;
  constexpr double kMaxSeconds = 1e9;
  const Process ffprobe = start_on(file, {"ffprobe"},
                                   {"-of", "json", "-select_streams", "a", "-show_entries",
                                    "format=duration:stream=channels:stream_disposition=default"},
                                   temporary_file());
  const Json report = Json::parse(output_of(ffprobe, file).peek(kMaxReportBytes, reporter), nullptr, false);
  if (!report.contains("streams")) fail(ErrorKind::kBadFile, "{} {}", file.path().string(), kUnreadable);
  const Json& streams = report["streams"];
  if (streams.empty()) fail(ErrorKind::kBadFile, "{} has no sound", file.path().string());

  std::vector<int> tracks(streams.size());
  std::iota(tracks.begin(), tracks.end(), 1);
  const auto main = std::ranges::max_element(tracks, {}, [&](int track) {
    const Json& stream = streams[track - 1];
    return std::pair(stream.value("/disposition/default"_json_pointer, 0), stream.value("channels", 0));
  });
  std::rotate(tracks.begin(), main, main + 1);
  const double seconds = std::strtod(report.value("/format/duration"_json_pointer, "0").c_str(), nullptr);
  return {std::clamp(seconds, 0.0, kMaxSeconds), tracks};
}

// Resampling fills gaps with silence, which keeps subtitles in time with their video.
std::string filter_graph(std::span<const int> tracks) {
  constexpr const char* kResample = "aresample=16000:async=1:first_pts=0";
  if (tracks.size() == 1) return fmt::format("[0:a:{}]{}", tracks[0] - 1, kResample);
  // amerge would stop at the end of the shortest track, so each is moved to a channel of its own, and they are summed.
  std::string graph, labels;
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    graph += fmt::format("[0:a:{0}]{1},aformat=channel_layouts=mono,pan={2}c|c{3}=c0[t{3}];", tracks[i] - 1, kResample,
                         tracks.size(), i);
    labels += fmt::format("[t{}]", i);
  }
  return fmt::format("{}{}amix=inputs={}:duration=longest:normalize=0", graph, labels, tracks.size());
}

class FfmpegDecoder : public Decoder {
 public:
  FfmpegDecoder(const File& file, std::span<const int> tracks, double seconds, Reporter& reporter)
      : ffmpeg_(start_on(file, {"ffmpeg", "-nostdin"},
                         {"-vn", "-sn", "-dn", "-filter_complex", filter_graph(tracks), "-map_metadata", "-1", "-c:a",
                          "pcm_f32le", "-f", "wav", "pipe:1"},
                         errors_)) {
    Input stream = output_of(ffmpeg_, file);
    wav_ = open_wav(stream, reporter);
    if (!wav_) fail(ErrorKind::kBadFile, "{} {}", file.path().string(), kUnreadable);
    format = wav_->format;
    format.frames = static_cast<std::uint64_t>(seconds * format.rate);
  }

  std::optional<std::size_t> decode(std::span<float> frames, Reporter& reporter) override {
    const std::optional<std::size_t> count = wav_->decode(frames, reporter);
    // ffmpeg skips damaged packets and still succeeds, so any error in its log counts too.
    if (!count && (ffmpeg_.wait() != 0 || errors_.size() > 0)) damage = kCutOrDamaged;
    return count;
  }

 private:
  File errors_ = temporary_file();
  Process ffmpeg_;
  std::unique_ptr<Decoder> wav_;
};

// A track that sounds at the same time as the main one is a dub, a commentary or another mix, and would garble it.
std::vector<int> default_tracks(const File& file, std::span<const int> all, Reporter& reporter) {
  std::vector<bool> belongs(1);
  if (all.size() > 1 && all.size() <= kMaxMixedTracks) {
    try {
      FfmpegDecoder sample(file, all, 0, reporter);
      belongs = takes_turns_with_first(sample, reporter);
    } catch (const Error& error) {
      // A track in a codec that ffmpeg lacks must not cost the main one.
      if (error.kind() != ErrorKind::kBadFile) throw;
    }
  }
  belongs.resize(all.size());
  std::vector<int> chosen, others;
  for (std::size_t i = 0; i < all.size(); ++i) (i == 0 || belongs[i] ? chosen : others).push_back(all[i]);
  if (!others.empty()) {
    reporter.warn(fmt::format("{} has {} audio tracks; left out: {}. Set the track option to a number, or to all",
                              file.path().string(), all.size(), fmt::join(others, ", ")));
  }
  return chosen;
}

}  // namespace

std::unique_ptr<Decoder> open_through_ffmpeg(const File& file, int track, Reporter& reporter) {
  auto [seconds, tracks] = probe(file, reporter);
  if (track > std::ssize(tracks)) {
    fail(ErrorKind::kInvalidArgument, "{} has no audio track {}; it has {}", file.path().string(), track,
         tracks.size());
  }
  if (track != kAllTracks)
    tracks = track == kDefaultTracks ? default_tracks(file, tracks, reporter) : std::vector{track};
  if (tracks.size() > kMaxMixedTracks) {
    fail(ErrorKind::kUnsupported, "{} has {} audio tracks, and at most {} can be mixed", file.path().string(),
         tracks.size(), kMaxMixedTracks);
  }
  std::ranges::sort(tracks);
  return std::make_unique<FfmpegDecoder>(file, tracks, seconds, reporter);
}

}  // namespace nopal::audio
