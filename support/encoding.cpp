#include "support/encoding.h"

#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "support/error.h"
#include "support/strings.h"
#include "support/utf8.h"

namespace nopal {
namespace {

using namespace std::string_view_literals;
using Converter = std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)>;

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr std::string_view kNameTheEncoding = R"(name its encoding with --encoding ("encoding" in the API))";

// UTF-32 comes first, since its little-endian mark starts with UTF-16's. The names say the byte order, because
// Android's iconv knows no others.
constexpr std::pair<std::string_view, std::string_view> kMarks[] = {{"\xFF\xFE\0\0"sv, "UTF-32LE"},
                                                                    {"\0\0\xFE\xFF"sv, "UTF-32BE"},
                                                                    {"\xFF\xFE", "UTF-16LE"},
                                                                    {"\xFE\xFF", "UTF-16BE"},
                                                                    {kUtf8Mark, "UTF-8"}};

// Files that go by the first names are mostly written in these supersets, and browsers read them so.
constexpr std::pair<std::string_view, const char*> kAliases[] = {
    {"ascii", "CP1252"}, {"usascii", "CP1252"},    {"iso88591", "CP1252"},  {"latin1", "CP1252"},
    {"euckr", "CP949"},  {"ksc56011987", "CP949"}, {"shiftjis", "CP932"},   {"sjis", "CP932"},
    {"gbk", "GB18030"},  {"gb2312", "GB18030"},    {"utf16le", "UTF-16LE"}, {"utf16be", "UTF-16BE"}};

// Null if the system does not know the encoding.
Converter open_converter(std::string_view encoding) {
  std::string name(encoding), key = ascii_lower(encoding);
  std::ranges::replace(name, '_', '-');
  std::erase_if(key, [](char c) { return c == '-' || c == '_'; });
  for (const auto& [alias, superset] : kAliases) {
    if (key == alias) name = superset;
  }
  iconv_t opened = iconv_open("UTF-8", name.c_str());
  return {reinterpret_cast<std::intptr_t>(opened) == -1 ? nullptr : opened, iconv_close};
}

// Empty if the bytes start with no byte order mark.
std::string_view marked_encoding(std::string_view bytes) {
  for (const auto& [mark, encoding] : kMarks) {
    if (bytes.starts_with(mark)) return encoding;
  }
  return {};
}

// A few control characters are allowed, since logs and exports have them.
void refuse_binary(std::string_view text, std::string_view what) {
  const auto controls = std::ranges::count_if(
      text, [](unsigned char c) { return c < ' ' && "\t\n\v\f\r\x1a\x1b"sv.find(c) == std::string_view::npos; });
  if (controls <= std::ssize(text) / 16) return;
  fail(ErrorKind::kBadFile, "{} is a binary file, not text; if it is UTF-16 without a byte order mark, {}", what,
       kNameTheEncoding);
}

// `before` is the text up to the first invalid byte.
[[noreturn]] void fail_invalid(std::string_view what, std::string_view encoding, std::string_view before,
                               EncodingName named) {
  fail(ErrorKind::kBadFile, "{} is not {} text (line {}); save it as UTF-8{}{}", what, encoding,
       std::ranges::count(before, '\n') + 1, named ? ", or " : "", named ? kNameTheEncoding : "");
}

}  // namespace

void require_known_encoding(std::string_view encoding) {
  if (encoding.empty() || open_converter(encoding)) return;
  fail(ErrorKind::kInvalidArgument, "unknown encoding \"{:.80}\"; {}", encoding,
       open_converter("CP1252") ? "`iconv --list` shows the names" : "this system converts only Unicode");
}

void require_text(std::string_view head, std::string_view what, std::string_view encoding) {
  const bool may_have_nuls = !marked_encoding(head).empty() || ascii_lower(encoding).starts_with('u');  // UTF or UCS
  if (!may_have_nuls && head.find("\0\0"sv) != std::string_view::npos) refuse_binary(head, what);
}

std::string to_utf8(std::string_view bytes, std::string_view what, EncodingName encoding) {
  const std::string_view marked = marked_encoding(bytes), source = marked.empty() ? encoding.value_or("") : marked;
  const std::optional<std::size_t> invalid = text::find_invalid_utf8(bytes);
  if (source.empty() || marked == "UTF-8") {
    if (!invalid) return std::string(bytes);
    refuse_binary(bytes, what);
    fail_invalid(what, "UTF-8", bytes.substr(0, *invalid), marked.empty() ? encoding : std::nullopt);
  }
  const Converter converter = open_converter(source);
  if (!converter) fail(ErrorKind::kBadFile, "{} is in the unknown encoding \"{:.80}\"; save it as UTF-8", what, source);
  // One option covers many files, and those in UTF-8 must stay as they are. UTF-16 and ISO-2022 can be valid UTF-8
  // too, but have NULs or ESC $.
  const auto has = [&](std::string_view part) { return bytes.find(part) != std::string_view::npos; };
  if (!invalid && !has("\0"sv) && !has("\x1b$")) return std::string(bytes);

  std::string text(4 * bytes.size(), '\0');
  char *input = const_cast<char*>(bytes.data()), *output = text.data();
  std::size_t left = bytes.size(), room = text.size();
  const bool is_valid = iconv(converter.get(), &input, &left, &output, &room) != SIZE_MAX;
  iconv(converter.get(), nullptr, nullptr, &output, &room);  // some encodings hold back the last character
  text.resize(text.size() - room);
  if (!marked.empty() && text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  if (is_valid && !text::find_invalid_utf8(text)) return text;
  fail_invalid(what, marked.empty() ? source : marked.substr(0, marked.size() - 2), text,
               marked.empty() ? encoding : std::nullopt);
}

std::string decode_text(std::string_view bytes, std::string_view what, EncodingName encoding) {
  std::string text = to_utf8(bytes, what, encoding);
  refuse_binary(text, what);
  std::erase(text, '\0');
  std::string_view rest = text;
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
