#include "media/audio/reader.h"
#include "support/error.h"

namespace nopal::audio {

std::unique_ptr<Reader> open_file(const Path& path, Reporter& /*reporter*/, int /*track*/) {
  fail(ErrorKind::kUnsupported, "cannot read {}: this build takes only samples; use one with NOPAL_WITH_DECODING",
       path.string());
}

std::unique_ptr<Reader> open_bytes(std::string_view /*bytes*/, const std::string& name, Reporter& reporter) {
  return open_file(name, reporter);
}

std::unique_ptr<Reader> open_standard_input(Reporter& reporter, int track) {
  return open_file("standard input", reporter, track);
}

}  // namespace nopal::audio
