#include "retrieval/pdf.h"

#include <poll.h>
#include <unistd.h>

#include "retrieval/text.h"
#include "support/error.h"
#include "support/process.h"
#include "support/stopwatch.h"

namespace nopal::retrieval {
namespace {

constexpr double kPatienceSeconds = 300;
constexpr int kMomentMilliseconds = 100;

// False at the end. It waits only for a moment.
bool read_more(const File& pipe, std::string& text) {
  pollfd waiting{pipe.descriptor(), POLLIN};
  if (poll(&waiting, 1, kMomentMilliseconds) <= 0) return true;
  char buffer[16384];
  const ssize_t count = read(pipe.descriptor(), buffer, sizeof buffer);
  if (count > 0) text.append(buffer, count);
  return count != 0;
}

}  // namespace

std::string pdf_text(const File& file, std::size_t most_bytes, const std::function<void()>& tick) {
  const std::string name = file.path().string();
  // The file is its standard input, so that no name is ever taken for an option.
  Process program({"pdftotext", "-enc", "UTF-8", "-", "-"},
                  {{STDIN_FILENO, file.descriptor()}, {STDOUT_FILENO, Process::kPipe}});
  if (program.start_error())
    fail(ErrorKind::kUnsupported, "{} needs the program pdftotext; install poppler-utils", name);

  std::string text;
  for (const Stopwatch time; read_more(program.output(), text); tick()) {
    if (text.size() > most_bytes) fail(ErrorKind::kTooLong, "{} has over {} MiB of text", name, most_bytes >> 20);
    if (time.seconds() > kPatienceSeconds) fail(ErrorKind::kBadFile, "pdftotext hangs on {}", name);
  }
  const int status = program.wait();
  tick();  // Ctrl-C ends the program too, which must not pass for a damaged file
  if (status != 0) fail(ErrorKind::kBadFile, "{} is damaged, needs a password, or is no PDF", name);
  if (trim(text).empty()) fail(ErrorKind::kBadFile, "{} has no text; if it is a scan, run OCR on it", name);
  // Glyphs that have no character come out as control codes.
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' && !is_space(static_cast<char>(c)); }, ' ');
  return text;
}

}  // namespace nopal::retrieval
