// How each family writes its tool calls.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/jinja/chat_template.h"

namespace nopal::chat {

// Calls are: opening, lead, and then name, after_name, arguments and after_arguments for each, with a separator between
// them, and at last the closing. Without a separator there is one call a turn.
struct Syntax {
  enum Arguments {
    kJson,    // {"city": "Oslo", "days": 2}
    kPython,  // city="Oslo", days=2
    kTags,    // <parameter=city>, Oslo and </parameter>, each on a line
    kGemma,   // city:<|"|>Oslo<|"|>,days:2
  };

  std::string_view opening, lead, after_name;
  Arguments arguments;
  std::string_view after_arguments, separator, closing;
  std::array<std::string_view, 3> markers;         // which may be special tokens
  std::array<std::string_view, 2> other_openings;  // that a model also writes, though its template does not
  // Such an opening could also be part of an ordinary answer, so it counts only at the start.
  bool is_bare = false;

  std::vector<std::string_view> openings() const;
  // What comes between two arguments, unless they are JSON. Between tags, each ends its own line.
  std::string_view comma() const { return arguments == kTags ? "" : arguments == kGemma ? "," : ", "; }
  // What comes before an argument's value, unless the arguments are JSON.
  std::string parameter_start(const std::string& name) const {
    return arguments == kTags ? "<parameter=" + name + ">\n" : name + (arguments == kGemma ? ':' : '=');
  }
};

// What follows a value between tags.
constexpr std::string_view kParameterEnd = "\n</parameter>";

// The tags around a tool's result, for a dialect that `needs_result_tags`.
constexpr std::string_view kResultStart = "<tool_response>", kResultEnd = "</tool_response>";

// What a chat template can do with tools. The rest is left to a plain prompt.
struct Dialect {
  const Syntax* syntax;
  bool shows_tools = false;  // and their results
  bool shows_calls = false;
  bool needs_result_tags = false;  // without them, the template's result reads as the user's own words
};

// Found by rendering a sample chat, so it holds for any model whose template writes one of the known syntaxes.
Dialect dialect_of(const std::optional<ChatTemplate>& chat_template);

}  // namespace nopal::chat
