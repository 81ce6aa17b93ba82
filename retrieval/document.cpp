#include "retrieval/document.h"

#include <utility>

#include "retrieval/html_tree.h"
#include "retrieval/office.h"
#include "retrieval/text.h"
#include "support/encoding.h"
#include "support/error.h"
#include "support/stopwatch.h"

namespace nopal::retrieval {
namespace {

constexpr std::size_t kHeadBytes = 4096;
constexpr std::size_t kMaxPdfBytes = 512 << 20;
constexpr std::pair<std::string_view, Document (*)(const Package&)> kPackageReaders[] = {
    {".docx", read_docx}, {".epub", read_epub}, {".odt", read_odt}, {".pptx", read_pptx}, {".xlsx", read_xlsx}};
constexpr double kMaxSeconds = 300;

void require_at_most(std::uint64_t bytes, std::size_t limit, const Path& name) {
  if (bytes > limit) fail(ErrorKind::kTooLong, "{} is larger than {} MiB; split it", name.string(), limit >> 20);
}

Poll with_time_limit(const Poll& poll, const Path& name) {
  return [&poll, &name, time = Stopwatch()] {
    if (time.seconds() > kMaxSeconds)
      fail(ErrorKind::kTooLong, "{} takes over {} s to read", name.string(), kMaxSeconds);
    poll();
  };
}

std::string read_start(const File& file, std::size_t size) {
  std::string bytes(size, '\0');
  file.read_at(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

// From <?xml version="1.0" encoding="..."?>, or empty.
std::string xml_encoding(std::string_view bytes) {
  std::string_view declaration = bytes.starts_with("<?xml") ? take_until(bytes, "?>") : "";
  take_until(declaration, "encoding");
  declaration = trim_start(declaration, " =\"'");
  return ascii_lower(declaration.substr(0, declaration.find_first_of("\"'")));
}

}  // namespace

void CellCounter::add(std::size_t cells, std::size_t repeated_bytes) {
  cells_ += cells;
  repeated_bytes_ += repeated_bytes;
  if (cells_ > kMaxCells) fail(ErrorKind::kTooLong, "a table has over {} cells; split it", kMaxCells);
  if (repeated_bytes_ > kMaxTextBytes) {
    fail(ErrorKind::kTooLong, "a table repeats over {} MiB of text in cells that span rows", kMaxTextBytes >> 20);
  }
}

void Document::add(std::string_view text, int level) {
  text = trim(text);
  if (!text.empty()) blocks.push_back({level, std::string(text), false, {{0, position}}});
}

void Document::add_table(std::span<const TableRow> rows, std::span<const std::uint32_t> numbers) {
  std::string text;
  std::vector<Anchor> anchors{{0, position}};
  for (const TableRow& row : rows) {
    if (std::ranges::all_of(row, &std::string::empty)) continue;
    std::string line;
    for (const std::string& cell : row) {
      if (&cell != &row.front()) line += " | ";
      for (const char c : cell) line += c == '|' ? "\\|" : std::string(1, c == '\n' ? ' ' : c);
    }
    if (!numbers.empty()) anchors.push_back({text.size(), numbers[&row - rows.data()]});
    text.append(text.empty() ? "" : "\n").append(trim(line));
  }
  if (!text.empty()) blocks.push_back({0, std::move(text), true, std::move(anchors)});
}

Document read_plain(std::string_view text) {
  Document document;
  std::string paragraph;
  while (!text.empty()) {
    const std::string_view line = take_until(text, "\n");
    if (trim(line).empty() || line.starts_with('\f')) document.add(std::exchange(paragraph, {}));
    paragraph.append(trim_end(line)).append("\n");
  }
  document.add(paragraph);
  return document;
}

Document read_text(const Path& name, std::string_view bytes, std::string_view encoding, const Poll& poll) {
  require_at_most(bytes.size(), kMaxTextBytes, name);
  const std::string extension = ascii_lower(name.extension().string());
  const bool is_html = is_one_of(extension, {".html", ".htm", ".xhtml"});
  std::string declared = xml_encoding(bytes);
  if (declared.empty() && is_html) declared = html_encoding(bytes);
  // A declaration that reads as ASCII is not in UTF-16, and UTF-8 needs none.
  if (!declared.empty() && !declared.starts_with("utf")) encoding = declared;

  const std::string text = decode_text(bytes, name.string(), encoding);
  if (is_html) return read_html(text, with_time_limit(poll, name));
  if (is_one_of(extension, {".md", ".markdown", ".mdx"})) return read_markdown(text, with_time_limit(poll, name));
  if (is_one_of(extension, {".csv", ".tsv"})) return read_csv(text, with_time_limit(poll, name));
  if (is_one_of(extension, {".srt", ".vtt"})) return read_subtitles(text, with_time_limit(poll, name));
  return read_plain(text);
}

Document read_document(const Path& path, std::string_view encoding, const Poll& poll) {
  const File file = File::open(path);
  const std::uint64_t size = file.size();
  const std::string head = read_start(file, std::min<std::uint64_t>(size, kHeadBytes));
  const std::string extension = ascii_lower(path.extension().string());
  for (const auto& [known, read] : kPackageReaders) {
    if (extension == known) return read(Package(path, with_time_limit(poll, path)));
  }
  if (head.starts_with("%PDF-") || extension == ".pdf") {
    require_at_most(size, kMaxPdfBytes, path);
    return read_pdf(path, with_time_limit(poll, path));
  }
  // Every sync meets the same pictures and recordings, so refuse them before reading them whole.
  require_text(head, path.string(), encoding);
  require_at_most(size, kMaxTextBytes, path);
  return read_text(path, read_start(file, size), encoding, poll);
}

}  // namespace nopal::retrieval
