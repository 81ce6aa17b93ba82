// Text files as people's programs save them.
#pragma once

#include <string>
#include <string_view>

namespace nopal {

// Valid UTF-8, without a byte order mark or NULs, whose lines end in "\n". The bytes may be UTF-8, UTF-16, UTF-32 or
// Windows-1252, or else in the character set that the file has `declared`, such as "euc-kr". Anything else, a binary
// file too, is a kBadFile error that names `what`.
std::string decode_text(std::string_view bytes, std::string_view what, const std::string& declared = {});

}  // namespace nopal
