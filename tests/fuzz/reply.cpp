// What a model writes. The input is a chat template, whose syntax of calls is used, the tools, and the reply.
#include "text/chat/reply.h"

#include "support/json.h"
#include "support/utf8.h"
#include "tests/fuzz/harness.h"
#include "text/chat/call_stream.h"

namespace nopal::fuzz {
namespace {

// Its reasoning, its response and its whole calls.
Json take_apart(const std::vector<std::string_view>& pieces, const chat::Syntax& syntax,
                std::span<const chat::Tool> tools) {
  chat::ReplyStream reply({chat::Thinking::kPossible, syntax.openings(), syntax.is_bare, {"STOP"}});
  chat::CallStream calls(syntax, tools, [](const chat::ToolCallDelta&) {});
  std::string reasoning, response;
  const auto take = [&](const chat::ReplyParts& parts) {
    reasoning += parts.reasoning;
    response += parts.response;
    calls.push(parts.calls);
  };
  for (const std::string_view piece : pieces) {
    if (!reply.stopped()) take(reply.push(piece));
  }
  take(reply.finish());
  Json all = {reasoning, response};
  for (const chat::ToolCall& call : calls.calls()) all.push_back({call.name, call.arguments});
  return all;
}

}  // namespace

void reply(std::string_view input) {
  const chat::Syntax& syntax = *chat::dialect_of(ChatTemplate(take_part(input), Json::object())).syntax;
  const std::vector<chat::Tool> tools =
      chat::compile_tools(chat::read_tools(parse_json(take_part(input), "the tools")));
  if (text::find_invalid_utf8(input)) return;
  std::vector<std::string_view> characters;
  for (std::size_t start = 0, end = 1; start < input.size(); start = end++) {
    while (end < input.size() && (input[end] & 0xC0) == 0x80) ++end;
    characters.push_back(input.substr(start, end - start));
  }
  require(take_apart({input}, syntax, tools) == take_apart(characters, syntax, tools),
          "a reply reads the same in any pieces");
}

}  // namespace nopal::fuzz
