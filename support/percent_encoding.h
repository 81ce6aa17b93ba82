#pragma once

#include <fmt/format.h>

#include <charconv>
#include <string>
#include <string_view>

namespace nopal {

// Turns a URL's "%20" into a space, and so on. Any other percent sign stays.
inline std::string percent_decoded(std::string_view text) {
  std::string plain;
  for (std::size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const char* const digits = text.data() + i + 1;
    const bool is_escape =
        text[i] == '%' && i + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return plain;
}

// For a URL's path, or with `keeps_slashes` false, for one part of it.
inline std::string percent_encoded(std::string_view text, bool keeps_slashes = true) {
  constexpr std::string_view kUnreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";
  std::string encoded;
  for (const char c : text) {
    const bool is_plain = kUnreserved.find(c) != std::string_view::npos || (c == '/' && keeps_slashes);
    encoded += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

}  // namespace nopal
