#include "support/base64.h"

#include <array>
#include <cstdint>

#include "support/strings.h"

namespace nopal {
namespace {

constexpr std::string_view kBase64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

constexpr auto kBase64Values = [] {
  std::array<std::int8_t, 256> values{};
  values.fill(-1);
  for (std::int8_t value = 0; value < 64; ++value) values[kBase64Digits[value]] = value;
  return values;
}();

}  // namespace

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(text.size() / 4 * 3 + 2, '\0');
  char* next = bytes.data();
  std::uint32_t pending = 0;
  int pending_bits = 0;
  for (const unsigned char digit : text.substr(0, text.find_last_not_of("=\r\n") + 1)) {
    if (digit == '\r' || digit == '\n') continue;
    if (kBase64Values[digit] < 0) return std::nullopt;
    pending = pending << 6 | kBase64Values[digit];
    pending_bits += 6;
    if (pending_bits < 8) continue;
    pending_bits -= 8;
    *next++ = static_cast<char>(pending >> pending_bits);
  }
  bytes.resize(next - bytes.data());
  return bytes;
}

std::string to_base64(std::string_view bytes) {
  std::string text;
  for (std::size_t start = 0; start < bytes.size(); start += 3) {
    const std::string_view run = bytes.substr(start, 3);
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < run.size(); ++i) bits |= static_cast<unsigned char>(run[i]) << (16 - 8 * i);
    for (std::size_t i = 0; i < 4; ++i) text += i <= run.size() ? kBase64Digits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

std::optional<DataUrl> read_base64_data(std::string_view text) {
  constexpr std::string_view kScheme = "data:";
  DataUrl data;
  if (text.starts_with(kScheme)) {
    const std::string_view header = text.substr(0, text.find(',') + 1);
    if (!header.ends_with(";base64,")) return std::nullopt;
    data.media_type = ascii_lower(header.substr(0, header.find(';')).substr(kScheme.size()));
    text.remove_prefix(header.size());
  }
  std::optional<std::string> bytes = from_base64(text);
  if (!bytes) return std::nullopt;
  data.bytes = std::move(*bytes);
  return data;
}

}  // namespace nopal
