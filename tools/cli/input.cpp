#include "tools/cli/input.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "support/encoding.h"
#include "support/json.h"
#include "tools/common/signals.h"

namespace nopal::cli {
namespace {

// Some millions of tokens, which is more than any model reads.
constexpr std::size_t kMaxPipedBytes = 16 << 20;
constexpr int kPollMilliseconds = 200;
constexpr double kSecondsBeforeHint = 3;

// It returns now and then, since a signal that came just before the wait would not end it.
bool input_is_ready() {
  pollfd input{STDIN_FILENO, POLLIN};
  return poll(&input, 1, kPollMilliseconds) > 0;
}

// False at the end of the input.
bool read_more(std::string& text) {
  char buffer[16384];
  const ssize_t count = read(STDIN_FILENO, buffer, sizeof buffer);
  if (count > 0) text.append(buffer, count);
  if (count >= 0 || errno == EINTR || errno == EAGAIN) return count != 0;
  if (errno == EBADF) return false;  // as under nohup
  fail(ErrorKind::kIo, "cannot read the input: {}", std::generic_category().message(errno));
}

std::string without_line_ends(std::string text) { return text.erase(text.find_last_not_of("\r\n") + 1); }

}  // namespace

void require_utf8(std::string_view text, std::string_view what) {
  try {
    static_cast<void>(Json(text).dump());
  } catch (const Json::type_error&) {
    fail(ErrorKind::kBadFile, "{} is not UTF-8 text; convert it to UTF-8", what);
  }
}

std::string read_text_file(const Invocation& invocation, const Path& path) {
  return decode_text(read_file(path), path.string(), invocation.text("encoding"));
}

Json read_json_file(const Invocation& invocation, const Path& path) {
  return parse_json(read_text_file(invocation, path), path.string());
}

Json read_json_list(const Invocation& invocation, const Path& path, const char* key) {
  Json value = read_json_file(invocation, path);
  Json list = value.is_object() ? std::move(value[key]) : std::move(value);
  if (!list.is_array()) fail(ErrorKind::kBadFile, "{} must hold a JSON list of {}", path.string(), key);
  return list;
}

bool input_is_terminal() { return isatty(STDIN_FILENO) != 0; }

std::string read_piped_input(Invocation& invocation) {
  std::string text;
  const Stopwatch waiting;
  for (bool hinted = false;; stop_if_interrupted()) {
    if (input_is_ready()) {
      if (!read_more(text)) break;
      if (text.size() > kMaxPipedBytes) {
        fail(ErrorKind::kTooLong,
             "the piped input is larger than {} MiB; put it in a file, for `run --rag` or `embed --file`",
             kMaxPipedBytes >> 20);
      }
    } else if (!hinted && text.empty() && waiting.seconds() > kSecondsBeforeHint) {
      invocation.console.note("nopal: waiting for piped input; if there is none, add < /dev/null");
      hinted = true;
    }
  }
  return without_line_ends(decode_text(text, "the piped input", invocation.text("encoding")));
}

}  // namespace nopal::cli
