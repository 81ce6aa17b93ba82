// M4A, video and the rest: the `ffmpeg` program turns them into a stream of WAV.
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>
#include <utility>

#include "models/audio/decoder.h"
#include "support/error.h"

extern "C" char** environ;

namespace nopal::audio {
namespace {

// No playlist is among them, since it would name other files.
constexpr const char* kContainers =
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,dv,eac3,flac,flv,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,nut,ogg,rm,"
    "tta,w64,wav,wtv,wv";

// The file is its standard input, so that no name is ever taken for an option or an address. The filter fills gaps
// with silence, which keeps subtitles in time with their video.
// clang-format off
constexpr const char* kCommand[] = {
    "ffmpeg", "-nostdin", "-hide_banner", "-nostats", "-loglevel", "level+info",
    "-protocol_whitelist", "file", "-format_whitelist", kContainers, "-i", "file:/dev/fd/0",
    "-vn", "-sn", "-dn", "-af", "aresample=16000:async=1:first_pts=0",
    "-map_metadata", "-1", "-c:a", "pcm_f32le", "-f", "wav", "pipe:1", nullptr};
// clang-format on

class Ffmpeg {
 public:
  Ffmpeg(const File& input, const File& output) : log_(File::temporary(std::filesystem::temp_directory_path())) {
    lseek(input.descriptor(), 0, SEEK_SET);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, log_.descriptor(), STDERR_FILENO);
    // In a group of its own it does not hear Ctrl-C, which would make a stopped file look damaged.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const int error = posix_spawnp(&id_, kCommand[0], &actions, &attributes, const_cast<char**>(kCommand), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0) return;
    fail(ErrorKind::kUnsupported,
         "{} is not WAV, FLAC, MP3, Ogg or Opus audio, and M4A and video need ffmpeg, which {}", input.path().string(),
         error == ENOENT ? "is not installed" : "does not start: " + std::generic_category().message(error));
  }
  Ffmpeg(const Ffmpeg&) = delete;
  Ffmpeg& operator=(const Ffmpeg&) = delete;
  ~Ffmpeg() {
    if (id_ != 0) kill(id_, SIGKILL);
    wait();
  }

  // Whether it went without a fault.
  bool finish() { return wait() == 0 && !said("[error]"); }

  bool said(std::string_view words) const { return log().find(words) != std::string::npos; }

  double seconds() const {
    const std::string text = log();
    int hours = 0, minutes = 0, seconds = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): "N/A" leaves the zeros
    std::sscanf(&text[std::min(text.find("Duration:"), text.size())], "Duration: %4d:%2d:%2d", &hours, &minutes,
                &seconds);
    return std::max(0, (hours * 60 + minutes) * 60 + seconds);
  }

 private:
  int wait() {
    int status = 0;
    while (id_ != 0 && waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
    id_ = 0;
    return status;
  }

  std::string log() const {
    std::string text(std::min<std::uint64_t>(log_.size(), 1 << 20), '\0');
    log_.read_at(0, std::as_writable_bytes(std::span(text)));
    return text;
  }

  File log_;
  pid_t id_ = 0;
};

// The reading end, then the writing end. No other child inherits them.
std::pair<File, File> make_pipe(const Path& name) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) fail(ErrorKind::kIo, "cannot make a pipe: {}", std::generic_category().message(errno));
  std::pair files{File::duplicate(ends[0], name), File::duplicate(ends[1], name)};
  for (const int end : ends) close(end);
  return files;
}

class FfmpegDecoder : public Decoder {
 public:
  FfmpegDecoder(const File& file, Reporter& reporter) {
    Input stream = start(file);
    if (!stream.peek(1, reporter).empty()) wav_ = open_wav(stream, reporter);
    if (!wav_) {
      fail(ErrorKind::kBadFile, "{} {}", file.path().string(),
           ffmpeg_->said("does not contain any stream") ? "has no sound" : "is not audio, or is too damaged to read");
    }
    format = wav_->format;
    format.frames = static_cast<std::uint64_t>(ffmpeg_->seconds() * format.rate);
  }

  std::optional<std::size_t> decode(std::span<float> frames, Reporter& reporter) override {
    const std::optional<std::size_t> count = wav_->decode(frames, reporter);
    if (!count && !ffmpeg_->finish()) damage = kCutOrDamaged;
    return count;
  }

 private:
  Input start(const File& file) {
    auto [reading, writing] = make_pipe(file.path());
    ffmpeg_.emplace(file, writing);
    return Input(std::move(reading));
  }

  std::optional<Ffmpeg> ffmpeg_;
  std::unique_ptr<Decoder> wav_;
};

}  // namespace

std::unique_ptr<Decoder> open_through_ffmpeg(const File& file, Reporter& reporter) {
  return std::make_unique<FfmpegDecoder>(file, reporter);
}

}  // namespace nopal::audio
