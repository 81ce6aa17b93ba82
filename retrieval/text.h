// Small helpers for the readers of documents.
#pragma once

#include <utf8proc.h>

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

#include "support/strings.h"

namespace nopal::retrieval {

constexpr std::size_t kNoPosition = std::string_view::npos;

inline bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }
inline bool is_digit(char c) { return c >= '0' && c <= '9'; }

inline bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

// Removes the text up to the next `end`, and that too. Returns what came before it.
inline std::string_view take_until(std::string_view& text, std::string_view end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(taken.size() + end.size(), text.size()));
  return taken;
}

// At most `size` bytes, in whole characters.
inline std::string_view first_bytes(std::string_view text, std::size_t size) {
  while (size > 0 && size < text.size() && is_continuation(text[size])) --size;
  return text.substr(0, size);
}

inline void append_character(std::string& text, utf8proc_int32_t code) {
  utf8proc_uint8_t bytes[4];
  const utf8proc_ssize_t size = utf8proc_encode_char(code, bytes);
  text.append(reinterpret_cast<const char*>(bytes), size);
}

}  // namespace nopal::retrieval
