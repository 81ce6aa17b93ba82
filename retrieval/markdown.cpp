// Markdown's blocks. What is inside a paragraph stays as it was written, since language models read it well.
#include <utility>

#include "retrieval/document.h"
#include "retrieval/text.h"

namespace nopal::retrieval {
namespace {

std::size_t leading(std::string_view line, char mark) { return std::min(line.find_first_not_of(mark), line.size()); }

bool is_rule_of(std::string_view line, char mark) { return line.size() >= 3 && leading(line, mark) == line.size(); }

// The level of "## Title", or 0.
int heading_level(std::string_view line) {
  const std::size_t marks = leading(line, '#');
  return marks <= 6 && marks < line.size() && is_space(line[marks]) ? static_cast<int>(marks) : 0;
}

std::string_view heading_text(std::string_view line, int level) {
  line.remove_prefix(level);
  const std::string_view bare = line.substr(0, line.find_last_not_of('#') + 1);
  return bare.ends_with(' ') ? bare : line;  // "C#" keeps its mark
}

// The marks that open a block of code, if the line does.
std::string_view fence_of(std::string_view line) {
  const std::size_t marks = std::max(leading(line, '`'), leading(line, '~'));
  return marks >= 3 && line.find('`', marks) == kNowhere ? line.substr(0, marks) : std::string_view();
}

}  // namespace

Document read_markdown(std::string_view text) {
  Document document;
  std::string paragraph;
  const auto end_paragraph = [&](int level = 0) { document.add(std::exchange(paragraph, {}), level); };

  // Front matter is text too, but its closing rule underlines no heading.
  if (text.starts_with("---\n") && text.find("\n---\n") != kNowhere) {
    document.add(take_until(text, "\n---\n").substr(3));
  }
  std::string_view fence;
  while (!text.empty()) {
    const std::string_view written = take_until(text, "\n");
    const std::string_view line = trim(written);
    const int level = leading(written, ' ') < 4 && !written.starts_with('\t') ? heading_level(line) : 0;
    const auto keep = [&] { paragraph.append(written.substr(0, written.find_last_not_of(kSpaces) + 1)).append("\n"); };
    if (!fence.empty()) {
      keep();
      if (line.starts_with(fence) && is_rule_of(line, fence[0])) fence = {};
    } else if (level > 0) {
      end_paragraph();
      document.add(heading_text(line, level), level);
    } else if (is_rule_of(line, '=') || is_rule_of(line, '-')) {
      const bool is_underline = paragraph.find('\n') + 1 == paragraph.size();
      end_paragraph(!is_underline ? 0 : line[0] == '=' ? 1 : 2);
    } else if (line.empty()) {
      end_paragraph();
    } else {
      fence = fence_of(line);
      keep();
    }
  }
  end_paragraph();
  return document;
}

}  // namespace nopal::retrieval
