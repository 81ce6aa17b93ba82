// The parts of Unicode that tokenizers depend on.
#pragma once

#include <string>
#include <string_view>

namespace nopal::text {

// The White_Space property.
bool is_space(char32_t code);
// What \w matches in a Unicode regular expression.
bool is_word_character(char32_t code);

// The text must be valid UTF-8.
std::string to_nfc(std::string_view text);

}  // namespace nopal::text
