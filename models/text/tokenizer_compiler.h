// Does the parsing and sorting once, at conversion, so that a Tokenizer starts with none to do.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace nopal::text {

// From the text of a Hugging Face tokenizer.json to an image; the same text gives the same bytes.
// A pipeline that docs/tokenizer-format.md does not list is a kUnsupported error that names the part.
std::vector<std::byte> compile_tokenizer(std::string_view tokenizer_json);

}  // namespace nopal::text
