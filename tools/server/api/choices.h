// The library's results, as the choices of OpenAI's two kinds of completion.
#pragma once

#include <string_view>

#include "support/json_fwd.h"

namespace nopal::server {

struct Dialect {
  const char* id_prefix;
  const char* object;
  const char* chunk_object;
  // A streamed choice is pieces and then an ending, which has all that was not in them.
  Json (*piece)(std::string_view text, bool is_first);
  Json (*ending)(const Json& result);
  Json (*whole)(const Json& result);
};

extern const Dialect kChatDialect, kTextDialect;

}  // namespace nopal::server
