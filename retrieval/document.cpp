#include "retrieval/document.h"

#include <utility>

#include "retrieval/html.h"
#include "retrieval/pdf.h"
#include "retrieval/text.h"
#include "support/encoding.h"
#include "support/error.h"

namespace nopal::retrieval {
namespace {

constexpr std::size_t kHeadBytes = 4096;
constexpr std::size_t kMaxPdfBytes = 512 << 20;

void require_at_most(std::uint64_t bytes, std::size_t limit, const Path& name) {
  if (bytes > limit) fail(ErrorKind::kTooLong, "{} is larger than {} MiB; split it", name.string(), limit >> 20);
}

std::string read_start(const File& file, std::size_t size) {
  std::string bytes(size, '\0');
  file.read_at(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

}  // namespace

void Document::add(std::string_view text, int level) {
  text = trim(text);
  if (!text.empty()) blocks.push_back({level, std::string(text)});
}

Document read_plain(std::string_view text) {
  Document document;
  std::string paragraph;
  while (!text.empty()) {
    const std::string_view line = take_until(text, "\n");
    if (trim(line).empty() || line.starts_with('\f')) document.add(std::exchange(paragraph, {}));
    paragraph.append(line.substr(0, line.find_last_not_of(kSpaces) + 1)).append("\n");
  }
  document.add(paragraph);
  return document;
}

Document read_text(const Path& name, std::string_view bytes) {
  require_at_most(bytes.size(), kMaxTextBytes, name);
  const auto is_one_of = [extension = lower(name.extension().string())](auto... extensions) {
    return ((extension == extensions) || ...);
  };
  if (is_one_of(".html", ".htm", ".xhtml")) return read_html(decode_text(bytes, name.string(), html_charset(bytes)));
  const std::string text = decode_text(bytes, name.string());
  if (is_one_of(".md", ".markdown", ".mdx")) return read_markdown(text);
  return is_one_of(".srt", ".vtt") ? read_subtitles(text) : read_plain(text);
}

Document read_document(const Path& path, const std::function<void()>& tick) {
  const File file = File::open(path);
  const std::uint64_t size = file.size();
  const std::string head = read_start(file, std::min<std::uint64_t>(size, kHeadBytes));
  if (head.starts_with("%PDF-") || lower(path.extension().string()) == ".pdf") {
    require_at_most(size, kMaxPdfBytes, path);
    return read_plain(decode_text(pdf_text(file, kMaxTextBytes, tick), "the text of " + path.string()));
  }
  // Pictures and recordings are met at every sync, and mostly fail here, before the rest of them is read.
  if (size > kHeadBytes && head.find(std::string(2, '\0')) != kNowhere) decode_text(head, path.string());
  require_at_most(size, kMaxTextBytes, path);
  return read_text(path, read_start(file, size));
}

}  // namespace nopal::retrieval
