#include "tools/server/api/choices.h"

#include "support/json.h"
#include "tools/server/http/random_id.h"

namespace nopal::server {
namespace {

// Reasoning and calls come only with the result.
void add_unstreamed(const Json& result, bool is_delta, Json& message) {
  if (!result["reasoning"].is_null()) message["reasoning_content"] = result["reasoning"];
  for (const Json& call : result["function_calls"]) {
    Json& calls = message["tool_calls"];
    Json described = {{"id", call.value("id", random_id("call_"))},
                      {"type", "function"},
                      {"function", {{"name", call["name"]}, {"arguments", dump_json(call["arguments"])}}}};
    if (is_delta) described["index"] = calls.size();
    if (call.contains("extra_content")) described["extra_content"] = call["extra_content"];
    calls.push_back(std::move(described));
  }
}

Json chat_choice(const Json& result, const char* key, const Json& message) {
  const Json tokens = result.value("logprobs", Json());
  return {{key, message},
          {"logprobs", tokens.is_null() ? Json() : Json{{"content", tokens}, {"refusal", nullptr}}},
          {"finish_reason", result["finish_reason"]}};
}

Json chat_piece(std::string_view text, bool is_first) {
  Json delta = {{"content", text}};
  if (is_first) delta["role"] = "assistant";
  return {{"delta", delta}, {"logprobs", nullptr}, {"finish_reason", nullptr}};
}

Json chat_ending(const Json& result) {
  Json delta = Json::object();
  add_unstreamed(result, true, delta);
  return chat_choice(result, "delta", delta);
}

Json chat_whole(const Json& result) {
  const bool is_only_calls = result.value("response", "").empty() && !result["function_calls"].empty();
  Json message = {
      {"role", "assistant"}, {"content", is_only_calls ? Json() : result["response"]}, {"refusal", nullptr}};
  add_unstreamed(result, false, message);
  return chat_choice(result, "message", message);
}

// A list for each fact, where a chat has an object for each token. Offsets count the answer's characters.
Json in_columns(const Json& tokens) {
  Json columns = {{"tokens", Json::array()},
                  {"token_logprobs", Json::array()},
                  {"top_logprobs", Json::array()},
                  {"text_offset", Json::array()}};
  std::size_t offset = 0;
  for (const Json& token : tokens) {
    Json rivals = Json::object();
    for (const Json& rival : token["top_logprobs"]) rivals.emplace(rival.value("token", ""), Json(rival["logprob"]));
    columns["tokens"].push_back(token["token"]);
    columns["token_logprobs"].push_back(token["logprob"]);
    columns["top_logprobs"].push_back(std::move(rivals));
    columns["text_offset"].push_back(offset);
    for (const int byte : token["bytes"]) offset += (byte & 0xc0) == 0x80 ? 0 : 1;
  }
  return columns;
}

Json text_piece(std::string_view text, bool /*is_first*/) {
  return {{"text", text}, {"logprobs", nullptr}, {"finish_reason", nullptr}};
}

Json text_whole(const Json& result) {
  const Json tokens = result.value("logprobs", Json());
  return {{"text", result["response"]},
          {"logprobs", tokens.is_null() ? Json() : in_columns(tokens)},
          {"finish_reason", result["finish_reason"]}};
}

Json text_ending(const Json& result) {
  Json choice = text_whole(result);
  choice["text"] = "";
  return choice;
}

}  // namespace

const Dialect kChatDialect{"chatcmpl-", "chat.completion", "chat.completion.chunk",
                           chat_piece,  chat_ending,       chat_whole};
const Dialect kTextDialect{"cmpl-", "text_completion", "text_completion", text_piece, text_ending, text_whole};

}  // namespace nopal::server
