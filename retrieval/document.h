// A document of any format, reduced to its headings, paragraphs and tables.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "retrieval/location.h"
#include "support/file.h"

namespace nopal::retrieval {

constexpr std::size_t kMaxTextBytes = 32 << 20;
constexpr std::size_t kMaxCells = 8'000'000;

// Called often during long work. It throws to stop that work.
using Poll = std::function<void()>;

using TableRow = std::vector<std::string>;

// The text from `offset` on is on this page, in this row, or at this second.
struct Anchor {
  std::size_t offset;
  std::uint32_t position;
};

struct Block {
  int level;  // of a heading, 1 to 6; otherwise 0
  std::string text;
  bool is_table = false;  // each line is a row
  std::vector<Anchor> anchors;
};

// A small file can describe a huge table, through cells that span many rows or columns. So a reader counts the cells
// as it makes them, and the text that it repeats in them. Too many of either is a kTooLong error.
class CellCounter {
 public:
  void add(std::size_t cells, std::size_t repeated_bytes = 0);

 private:
  std::size_t cells_ = 0, repeated_bytes_ = 0;
};

struct Document {
  // Ignores a blank text.
  void add(std::string_view text, int level = 0);
  // Empty cells are kept, so that every value stays in its column. `numbers` are the rows' own, if they have any.
  void add_table(std::span<const TableRow> rows, std::span<const std::uint32_t> numbers = {});
  // Each row becomes a paragraph such as "name: Ana; desk: 132", and any rows above the header a heading. A table that
  // has no header is added as it is.
  void add_records(std::span<const TableRow> rows, std::span<const std::uint32_t> numbers);

  std::vector<Block> blocks;
  Unit unit = Unit::kNone;
  std::uint32_t position = 0;  // of the blocks that are added next
  std::string warning;         // names the part of the file that could not be read, if there is one
};

// Each reader takes UTF-8 whose lines end in "\n".
Document read_plain(std::string_view text);
Document read_markdown(std::string_view text, const Poll& poll);
Document read_html(std::string_view text, const Poll& poll);
Document read_csv(std::string_view text, const Poll& poll);
Document read_subtitles(std::string_view text, const Poll& poll);
// Runs Poppler's programs, so that a damaged file can crash only them.
Document read_pdf(const Path& path, const Poll& poll);

// The extension of `name` chooses the format. Whatever is not Markdown, HTML, CSV or subtitles is plain text.
// `encoding` is for text that is not UTF-8 and does not declare its own, and may be empty.
Document read_text(const Path& name, std::string_view bytes, std::string_view encoding, const Poll& poll);
// The same for a file, which may also be a PDF, an office document or an e-book. Throws if it is binary, unreadable,
// too large or too slow to read.
Document read_document(const Path& path, std::string_view encoding, const Poll& poll);

}  // namespace nopal::retrieval
