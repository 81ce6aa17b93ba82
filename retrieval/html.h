// The parts of HTML that other readers need too.
#pragma once

#include <string>
#include <string_view>

namespace nopal::retrieval {

// What a page says that it is encoded in, or nothing.
std::string html_charset(std::string_view bytes);

// Replaces references such as "&eacute;" and "&#233;". One that is not known stays.
std::string replace_entities(std::string_view text);

}  // namespace nopal::retrieval
