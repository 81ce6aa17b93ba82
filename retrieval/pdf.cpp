#include "retrieval/pdf.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <thread>

#include "retrieval/text.h"
#include "support/error.h"
#include "support/stopwatch.h"

extern "C" char** environ;

namespace nopal::retrieval {
namespace {

constexpr double kPatienceSeconds = 300;
// The file is its standard input, so that no name is ever taken for an option.
constexpr const char* kCommand[] = {"pdftotext", "-enc", "UTF-8", "-", "-", nullptr};

class Pdftotext {
 public:
  Pdftotext(const File& input, const File& output) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const int error = posix_spawnp(&id_, kCommand[0], &actions, nullptr, const_cast<char**>(kCommand), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0) return;
    fail(ErrorKind::kUnsupported, "{} needs the program pdftotext; install poppler-utils", input.path().string());
  }
  Pdftotext(const Pdftotext&) = delete;
  Pdftotext& operator=(const Pdftotext&) = delete;
  ~Pdftotext() {
    if (id_ == 0) return;
    kill(id_, SIGKILL);
    while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
  }

  bool is_running() {
    if (id_ != 0 && waitpid(id_, &status_, WNOHANG) != 0) id_ = 0;
    return id_ != 0;
  }
  bool has_failed() const { return status_ != 0; }

 private:
  pid_t id_ = 0;
  int status_ = 0;
};

}  // namespace

std::string pdf_text(const File& file, std::size_t most_bytes, const std::function<void()>& tick) {
  const std::string name = file.path().string();
  std::error_code error;
  const Path temporary_folder = std::filesystem::temp_directory_path(error);
  if (error) fail(ErrorKind::kIo, "{} needs a folder for temporary files; set TMPDIR", name);
  const File output = File::temporary(temporary_folder);
  Pdftotext program(file, output);
  for (const Stopwatch time; program.is_running() && output.size() <= most_bytes;) {
    if (time.seconds() > kPatienceSeconds) fail(ErrorKind::kBadFile, "pdftotext hangs on {}", name);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    tick();
  }
  tick();  // Ctrl-C ends the program too, which must not pass for a damaged file
  if (output.size() > most_bytes) fail(ErrorKind::kTooLong, "{} has over {} MiB of text", name, most_bytes >> 20);
  if (program.has_failed()) fail(ErrorKind::kBadFile, "{} is damaged, needs a password, or is no PDF", name);

  std::string text(output.size(), '\0');
  output.read_at(0, std::as_writable_bytes(std::span(text)));
  if (trim(text).empty()) fail(ErrorKind::kBadFile, "{} has no text; if it is a scan, run OCR on it", name);
  // Glyphs that have no character come out as control codes.
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' && !is_space(static_cast<char>(c)); }, ' ');
  return text;
}

}  // namespace nopal::retrieval
