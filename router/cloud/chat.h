// POST /chat/completions, in OpenAI's form.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "router/cloud/client.h"
#include "support/json_fwd.h"

namespace nopal::router {

struct FunctionCall {
  std::string id;
  std::string name;
  std::string arguments;      // a JSON object
  std::string extra_content;  // JSON that Gemini wants back with the call; empty if there is none
};

struct ChatAnswer {
  std::string text;
  std::vector<FunctionCall> calls;
  bool has_cut_call = false;         // the token limit cut a last call, which is not among `calls`
  std::string finish_reason;         // empty until the answer is whole
  std::vector<std::string> dropped;  // the request's parameters that the model does not take
  bool has_reasoned = false;
  std::int64_t prompt_tokens = 0;
  std::int64_t answer_tokens = 0;  // the number of its pieces, if the server does not say
};

struct ChatListener {
  std::function<bool()> start;  // as ReplyReader::start
  std::function<void(std::string_view)> on_text;
  Cancelled cancelled;
};

// Fills `answer` as it comes, so that a cancelled one keeps its text.
void chat(CloudClient& client, Json body, const ChatListener& listener, ChatAnswer& answer);

}  // namespace nopal::router
