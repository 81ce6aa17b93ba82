// FLAC, MP3, Ogg Vorbis, Opus and the rarer kinds of WAV, through libsndfile.
#include <fcntl.h>
#include <sndfile.h>
#include <unistd.h>

#include <mutex>

#include "models/audio/decoder.h"
#include "support/system_library.h"

namespace nopal::audio {
namespace {

struct Sndfile {
  SystemLibrary library{"libsndfile", {"libsndfile.so.1", "libsndfile.1.dylib", "libsndfile.so"}};
  NOPAL_IMPORT(library, sf_open_fd);
  NOPAL_IMPORT(library, sf_readf_float);
  NOPAL_IMPORT(library, sf_command);
  NOPAL_IMPORT(library, sf_error);
  NOPAL_IMPORT(library, sf_close);
};

const Sndfile& sndfile() {
  static const Sndfile loaded;
  return loaded;
}

using Handle = std::unique_ptr<SNDFILE, decltype(&sf_close)>;

// Where it works out the length from what is there, only its log tells that something is missing.
bool lacks_its_end(SNDFILE* handle) {
  std::string log(4096, '\0');
  sndfile().sf_command(handle, SFC_GET_LOG_INFO, log.data(), static_cast<int>(log.size()));
  return log.find("end-of-stream") != std::string::npos || log.find("(should be") != std::string::npos;
}

class SoundFileDecoder : public Decoder {
 public:
  SoundFileDecoder(Handle handle, const SF_INFO& info) : handle_(std::move(handle)) {
    format = {static_cast<std::uint32_t>(info.samplerate), static_cast<std::uint32_t>(info.channels),
              static_cast<std::uint64_t>(info.frames == SF_COUNT_MAX ? 0 : info.frames)};
  }

  std::optional<std::size_t> decode(std::span<float> frames, Reporter& /*reporter*/) override {
    const auto wanted = static_cast<sf_count_t>(frames.size() / format.channels);
    const sf_count_t count = sndfile().sf_readf_float(handle_.get(), frames.data(), wanted);
    has_failed_ |= sndfile().sf_error(handle_.get()) != SF_ERR_NO_ERROR;
    if (count > 0) {
      frames_read_ += count;
      return count;
    }
    if (has_failed_ || frames_read_ < format.frames || lacks_its_end(handle_.get())) damage = "is cut short or damaged";
    return {};
  }

 private:
  Handle handle_;
  std::uint64_t frames_read_ = 0;
  bool has_failed_ = false;
};

}  // namespace

std::unique_ptr<Decoder> open_sound_file(const File& file) {
  // A failure to open is kept in the library's globals.
  static std::mutex opening;
  const std::lock_guard lock(opening);
  const Sndfile& library = sndfile();
  lseek(file.descriptor(), 0, SEEK_SET);
  SF_INFO info{};
  // It gets a descriptor of its own, because some versions close it on failure whatever they are told.
  Handle handle(library.sf_open_fd(fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0), SFM_READ, &info, SF_TRUE),
                library.sf_close);
  if (!handle || info.frames <= 0) return nullptr;
  return std::make_unique<SoundFileDecoder>(std::move(handle), info);
}

}  // namespace nopal::audio
