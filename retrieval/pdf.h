// The text of a PDF, by Poppler's `pdftotext` program, so that a hostile file can crash only that.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "support/file.h"

namespace nopal::retrieval {

// Throws if the program is missing, fails or hangs, or finds no text or too much. `tick` is called while waiting.
std::string pdf_text(const File& file, std::size_t most_bytes, const std::function<void()>& tick);

}  // namespace nopal::retrieval
