// Plain lines, for a phone's build, which has no libedit.
#include <iostream>

#include "tools/cli/run/line_editor.h"

namespace nopal::cli {

class LineEditor::State {};

LineEditor::LineEditor() = default;
LineEditor::~LineEditor() = default;

std::optional<std::string> LineEditor::read(const char* prompt) {
  std::cerr << prompt;
  std::cin.clear();
  if (std::string line; std::getline(std::cin, line)) return line;
  return std::nullopt;
}

}  // namespace nopal::cli
