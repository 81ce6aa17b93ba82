// The bytes of a file or a pipe, with lookahead.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/file.h"
#include "support/reporter.h"

namespace nopal::audio {

// A file without a name, in the system's folder for temporary files.
File temporary_file();

class Input {
 public:
  explicit Input(File file);

  std::string name() const { return file_.path().string(); }
  // A pipe has no size.
  std::optional<std::uint64_t> size() const { return size_; }
  std::uint64_t position() const { return position_; }
  // Whether the end has been read into the lookahead buffer.
  bool is_closed() const { return is_closed_; }

  // The next `count` bytes, or fewer if the input ends first. They stay valid until the next call.
  std::string_view peek(std::size_t count, Reporter& reporter);
  // Like peek, but it waits only briefly, and returns what has arrived.
  std::string_view peek_available(std::size_t count);
  // Discards bytes that have been peeked at.
  void consume(std::size_t count);

  // For decoders that seek: the file itself, or a copy of all that a pipe brings. Nothing may have been consumed.
  File seekable(Reporter& reporter) &&;

 private:
  File file_;
  std::optional<std::uint64_t> size_;
  std::uint64_t position_ = 0;
  std::string buffer_;
  bool is_closed_ = false;
};

}  // namespace nopal::audio
