#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace nopal {

// Line breaks are skipped, and the padding may be missing. Nothing if there is any other stray character.
std::optional<std::string> from_base64(std::string_view text);
std::string to_base64(std::string_view bytes);

}  // namespace nopal
