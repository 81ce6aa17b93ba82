#include "media/audio/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "support/error.h"

namespace nopal::audio {
namespace {

constexpr int kMaxWaitMilliseconds = 100;
constexpr int kPipeBytes = 1 << 20;
constexpr std::string_view kWaiting = "waiting for audio";

}  // namespace

File temporary_file() {
  std::error_code error;
  const Path folder = std::filesystem::temp_directory_path(error);
  if (error) fail(ErrorKind::kIo, "there is no folder for temporary files: {}; check TMPDIR", error.message());
  return File::temporary(folder);
}

Input::Input(File file) : file_(std::move(file)) {
  struct stat status{};
  if (fstat(file_.descriptor(), &status) != 0) return;
  if (S_ISREG(status.st_mode) && lseek(file_.descriptor(), 0, SEEK_CUR) == 0) size_ = status.st_size;
#ifdef F_SETPIPE_SZ
  // A recorder that finds the pipe full drops audio. This holds half a minute.
  if (S_ISFIFO(status.st_mode)) fcntl(file_.descriptor(), F_SETPIPE_SZ, kPipeBytes);
#endif
}

std::string_view Input::peek_available(std::size_t count) {
  pollfd waiting{file_.descriptor(), POLLIN};
  if (const std::size_t held = buffer_.size();
      held < count && !is_closed_ && poll(&waiting, 1, kMaxWaitMilliseconds) > 0) {
    buffer_.resize(count);
    const ssize_t added = ::read(file_.descriptor(), buffer_.data() + held, count - held);
    if (added < 0 && errno != EINTR && errno != EAGAIN) {
      fail(ErrorKind::kIo, "cannot read {}: {}", name(), std::generic_category().message(errno));
    }
    buffer_.resize(held + std::max<ssize_t>(added, 0));
    is_closed_ = added == 0;
  }
  return std::string_view(buffer_).substr(0, count);
}

std::string_view Input::peek(std::size_t count, Reporter& reporter) {
  while (peek_available(count).size() < count && !is_closed_) {
    if (!size_) reporter.progress(kWaiting, 0, 0);
  }
  return peek_available(count);
}

void Input::consume(std::size_t count) {
  buffer_.erase(0, count);
  position_ += count;
}

File Input::seekable(Reporter& reporter) && {
  if (size_) return std::move(file_);
  File copy = temporary_file();
  while (!is_closed_ || !buffer_.empty()) {
    reporter.progress(kWaiting, 0, 0);
    const std::string_view bytes = peek(kPipeBytes, reporter);
    copy.write_at(position_, std::as_bytes(std::span(bytes)));
    consume(bytes.size());
  }
  return File::duplicate(copy.descriptor(), file_.path());
}

}  // namespace nopal::audio
