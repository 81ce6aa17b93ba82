// Keeps what the recognizer has written in a file, so that a transcription that was stopped need not do it again. The
// other stages cost little and are simply repeated, which gives the same speakers and gaps as an unbroken run.
#pragma once

#include <map>
#include <optional>

#include "models/speech/recognizer.h"
#include "support/file.h"

namespace nopal::speech {

class Checkpoint {
 public:
  using Transcripts = std::vector<std::vector<Segment>>;

  // Makes the file if it is missing. What it holds for another model or other options is never found.
  Checkpoint(const Path& path, std::uint64_t model_checksum, const Options& options);

  // What an earlier run saved for exactly these chunks.
  std::optional<Transcripts> find(std::span<const Samples> chunks) const;
  void save(std::span<const Samples> chunks, const Transcripts& transcripts);

 private:
  std::string key_of(std::span<const Samples> chunks) const;

  File file_;
  std::uint64_t seed_;
  std::map<std::string, std::string> saved_;  // JSON, by key
};

}  // namespace nopal::speech
