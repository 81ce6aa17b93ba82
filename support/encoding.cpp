#include "support/encoding.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>

#include "support/error.h"

namespace nopal {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

struct Mark {
  std::string_view bytes;
  const char* charset;
  std::size_t unit;
};

// UTF-32 comes first, since its little-endian mark starts with UTF-16's.
constexpr Mark kMarks[] = {{"\xFF\xFE\0\0"sv, "UTF-32LE", 4},
                           {"\0\0\xFE\xFF"sv, "UTF-32BE", 4},
                           {"\xFF\xFE", "UTF-16LE", 2},
                           {"\xFE\xFF", "UTF-16BE", 2}};
constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

// Each `unit` bytes that spell no character become U+FFFD. Nothing if the system does not know the character set.
std::optional<std::string> convert(std::string_view bytes, const char* charset, std::size_t unit = 1) {
  iconv_t opened = iconv_open("UTF-8", charset);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) return std::nullopt;
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  char* input = const_cast<char*>(bytes.data());
  for (std::size_t left = bytes.size(); left > 0;) {
    char buffer[16384];
    char* output = buffer;
    std::size_t room = sizeof buffer;
    const bool is_stuck = iconv(opened, &input, &left, &output, &room) == SIZE_MAX && errno != E2BIG;
    text.append(buffer, output);
    if (!is_stuck) continue;
    text += kReplacement;
    input += std::min(unit, left);
    left -= std::min(unit, left);
  }
  return text;
}

struct Utf8 {
  std::string text;       // with U+FFFD for each stray byte
  std::size_t wide = 0;   // characters beyond ASCII
  std::size_t stray = 0;  // bytes that are in no character
};

Utf8 read_utf8(std::string_view bytes) {
  Utf8 result;
  std::size_t copied = 0;
  for (std::size_t at = 0; at < bytes.size();) {
    utf8proc_int32_t code = 0;
    const auto* start = reinterpret_cast<const utf8proc_uint8_t*>(&bytes[at]);
    const utf8proc_ssize_t size = *start < 0x80 ? 1 : utf8proc_iterate(start, std::ssize(bytes) - at, &code);
    if (size > 0) {
      result.wide += size > 1 ? 1 : 0;
      at += size;
    } else {
      ++result.stray;
      result.text.append(bytes.substr(copied, at - copied)).append(kReplacement);
      copied = ++at;
    }
  }
  result.text += bytes.substr(copied);
  return result;
}

// Logs and exports have a few control characters.
bool is_binary(std::string_view text) {
  const auto controls = std::ranges::count_if(
      text, [](unsigned char c) { return c < ' ' && "\t\n\v\f\r\x1a\x1b"sv.find(c) == std::string_view::npos; });
  return controls > std::ssize(text) / 16;
}

// Without a mark, UTF-16 shows itself by the zero half of each space, line end and Latin letter.
std::optional<std::string> read_unmarked_utf16(std::string_view bytes) {
  std::size_t zeros[2] = {};
  for (std::size_t i = 0; i < bytes.size(); ++i) zeros[i % 2] += bytes[i] == '\0' ? 1 : 0;
  const auto [fewer, more] = std::minmax(zeros[0], zeros[1]);
  if (more < 4 * fewer || 128 * more <= bytes.size()) return std::nullopt;
  std::optional<std::string> text = convert(bytes, zeros[1] > zeros[0] ? "UTF-16LE" : "UTF-16BE", 2);
  if (!text || text->find(kReplacement) != std::string::npos) return std::nullopt;
  const bool reads_as_text = text->find_first_of(" \n") != std::string::npos || 4 * more >= bytes.size();
  return reads_as_text ? text : std::nullopt;
}

// Western text has an accent here and there. The old encodings of other scripts have runs of high bytes.
bool is_western(std::string_view bytes) {
  std::size_t high = 0, in_runs = 0, run = 0;
  for (const unsigned char byte : bytes) {
    run = byte >= 0x80 ? run + 1 : 0;
    high += run > 0 ? 1 : 0;
    in_runs += run > 2 ? 1 : 0;
  }
  return in_runs < 4 || 4 * in_runs < high || 20 * high < bytes.size();
}

std::optional<std::string> to_utf8(std::string_view bytes, const std::string& declared) {
  for (const Mark& mark : kMarks) {
    if (bytes.starts_with(mark.bytes)) return convert(bytes, mark.charset, mark.unit);
  }
  // Other encodings seldom spell a character of UTF-8 by chance, so a cut or a stray byte does not rule it out.
  Utf8 utf8 = read_utf8(bytes);
  if ((utf8.stray <= utf8.wide || bytes.starts_with(kUtf8Mark)) && !is_binary(bytes)) return std::move(utf8.text);
  if (std::optional<std::string> text = read_unmarked_utf16(bytes)) return text;
  if (!declared.empty()) {
    if (const std::optional<std::string> text = convert(bytes, declared.c_str())) return read_utf8(*text).text;
  }
  return is_western(bytes) ? convert(bytes, "WINDOWS-1252") : std::nullopt;
}

}  // namespace

std::string decode_text(std::string_view bytes, std::string_view what, const std::string& declared) {
  std::optional<std::string> text = to_utf8(bytes, declared);
  if (is_binary(text ? *text : bytes)) fail(ErrorKind::kBadFile, "{} is a binary file, not text", what);
  if (!text) fail(ErrorKind::kBadFile, "{} is not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8", what);

  std::erase(*text, '\0');
  std::string_view rest = *text;
  while (rest.starts_with(kUtf8Mark)) rest.remove_prefix(kUtf8Mark.size());
  if (rest.ends_with('\x1a')) rest.remove_suffix(1);  // how DOS ends a file
  std::string lines;
  lines.reserve(rest.size());
  for (std::size_t end = 0; (end = rest.find('\r')) != std::string_view::npos;) {
    lines.append(rest.substr(0, end)).append("\n");
    // Converting CRLF twice doubles the CR.
    rest.remove_prefix(end + (rest.substr(end).starts_with("\r\r\n") ? 2 : 1));
    if (rest.starts_with('\n')) rest.remove_prefix(1);
  }
  lines += rest;
  return lines;
}

}  // namespace nopal
