// A document of any format, reduced to its headings and paragraphs.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.h"

namespace nopal::retrieval {

constexpr std::size_t kMaxTextBytes = 32 << 20;

struct Block {
  int level;  // of a heading, 1 to 6; 0 for a paragraph
  std::string text;
};

struct Document {
  // Ignores a blank text.
  void add(std::string_view text, int level = 0);

  std::vector<Block> blocks;
};

// Each reader takes UTF-8 whose lines end in "\n", accepts any such text, and takes time in proportion to it.
Document read_plain(std::string_view text);
Document read_markdown(std::string_view text);
Document read_html(std::string_view text);
Document read_subtitles(std::string_view text);

// By the extension of `name`. Whatever is not Markdown, HTML or subtitles is plain text.
Document read_text(const Path& name, std::string_view bytes);
// The same, and PDF too. Throws for a file that is binary, unreadable or too large. `tick` is called while waiting.
Document read_document(const Path& path, const std::function<void()>& tick);

}  // namespace nopal::retrieval
