// nopal run: one answer, or a chat.
#include <algorithm>

#include "tools/cli/input.h"
#include "tools/cli/invocation.h"
#include "tools/cli/signals.h"

namespace nopal::cli {
namespace {

// So that a script can read the same keys whether or not the run succeeded.
constexpr const char* kNoCompletion = R"({
  "success": false, "error": null, "response": "", "function_calls": [], "finish_reason": null, "sources": [],
  "confidence": null, "confidence_threshold": null, "cloud_handoff": false, "cloud_handoff_reason": null,
  "time_to_first_token_ms": 0, "total_time_ms": 0, "prefill_tps": 0, "decode_tps": 0, "prefill_tokens": 0,
  "decode_tokens": 0, "cached_tokens": 0, "drafted_tokens": 0, "accepted_tokens": 0, "ram_usage_mb": null,
  "ram_private_mb": null, "backends": [], "recoveries": [], "dropped_messages": 0, "seed": null})";

class Conversation {
 public:
  explicit Conversation(Invocation& invocation) : invocation_(invocation) {
    check(nopal_session_create(invocation.model(), nullptr, &session_));
  }
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation() { nopal_session_free(session_); }

  // `key` is "messages" or "prompt". Without --json, the answer is printed as it comes.
  Json answer(const char* key, const Json& value) {
    Json request = invocation_.pick(
        {"max_tokens", "temperature", "top_k", "top_p", "min_p", "repetition_penalty", "seed", "stop"});
    request["draft"] = !invocation_.has("no_draft");
    request[key] = value;
    return result_of([&](nopal_result** result) {
      const nopal_status status = nopal_complete(session_, dump_json(request).c_str(),
                                                 invocation_.has("json") ? nullptr : on_text, this, result);
      relay_.rethrow();
      if (std::exchange(line_is_open_, false)) invocation_.console.write("\n");
      invocation_.console.end_progress();
      return status;
    });
  }

 private:
  static int on_text(void* user, const char* text, std::size_t size) {
    auto& self = *static_cast<Conversation*>(user);
    self.line_is_open_ = text[size - 1] != '\n';
    return self.relay_.attempt([&] { self.invocation_.console.write({text, size}); });
  }

  Invocation& invocation_;
  nopal_session* session_ = nullptr;
  Relay relay_;
  bool line_is_open_ = false;
};

Json message(const char* role, const Json& content) { return {{"role", role}, {"content", content}}; }

void finish(Invocation& invocation, const Json& completion) {
  if (invocation.has("json")) {
    invocation.console.write(dump_json(completion) + "\n");
  } else if (completion["finish_reason"] == "length" &&
             completion["decode_tokens"] != invocation.arguments.value("max_tokens", 0)) {
    invocation.console.note("nopal: warning: the answer was cut short, because the context is full");
  }
}

void chat(Invocation& invocation, Json messages) {
  Conversation conversation(invocation);
  invocation.console.note("Ctrl-C stops an answer, and Ctrl-D ends the chat.");
  for (;;) {
    forgive_interruption();
    stop_if_interrupted();
    invocation.console.ask("\n> ");
    const std::optional<std::string> line = read_line();
    if (!line && !interrupted()) return invocation.console.note("");
    if (!line || line->empty()) continue;

    Json longer = messages;
    longer.push_back(message("user", *line));
    try {
      const Json completion = conversation.answer("messages", longer);
      finish(invocation, completion);
      if (completion["decode_tokens"] == 0) continue;
      longer.push_back(message("assistant", completion["response"]));
      messages = std::move(longer);
    } catch (const CallFailed& error) {
      if (error.status != NOPAL_TOO_LONG) throw;
      invocation.console.note(fmt::format("nopal: {}", error.what()));
    }
  }
}

// The instruction first, and then what was piped in.
std::string read_prompt(Invocation& invocation) {
  std::string prompt = invocation.text("prompt");
  require_utf8(prompt, "the prompt");
  if (input_is_terminal() || (invocation.has("messages") && !invocation.has("prompt"))) return prompt;
  const std::string piped = read_piped_input(invocation.console);
  return prompt + (prompt.empty() || piped.empty() ? "" : "\n\n") + piped;
}

void run(Invocation& invocation) {
  invocation.failure = parse_json(kNoCompletion, "a completion");
  const bool raw = invocation.has("raw"), has_messages = invocation.has("messages");
  if (raw && (has_messages || invocation.has("system")))
    throw UsageError("--raw takes neither --system nor --messages");
  if (invocation.has("stop") && std::ranges::count(invocation.arguments["stop"], Json("")) > 0) {
    throw UsageError("--stop needs some text");
  }

  Json messages = has_messages ? read_json_list(invocation.text("messages"), "messages") : Json::array();
  if (invocation.has("system")) {
    require_utf8(invocation.text("system"), "the system prompt");
    messages.insert(messages.begin(), message("system", invocation.text("system")));
  }
  if (input_is_terminal() && !raw && !has_messages && !invocation.has("prompt")) return chat(invocation, messages);

  const std::string prompt = read_prompt(invocation);
  if (prompt.empty() && !has_messages) throw UsageError("the prompt is empty; give one with -p, or pipe one in");
  if (!prompt.empty()) messages.push_back(message("user", prompt));
  Conversation conversation(invocation);
  const Json completion = raw ? conversation.answer("prompt", prompt) : conversation.answer("messages", messages);
  if (completion["finish_reason"] == "cancelled") {
    invocation.failure = completion;
    stop_if_interrupted();
  }
  finish(invocation, completion);
}

}  // namespace

Command run_command() {
  return {"run",
          "Answer a prompt, or chat if there is none",
          {kModelFlag,
           {"-p,--prompt", Flag::kText, "TEXT", "The prompt; piped input is added after it"},
           {"--system", Flag::kText, "TEXT", "The system prompt"},
           {"--messages", Flag::kText, "FILE", "The conversation so far: a JSON list of role and content"},
           {"--raw", Flag::kSwitch, "", "Continue the prompt as plain text, without the chat template"},
           {"--max-tokens", Flag::kInteger, "N", "The longest answer (default: what the context has room for)", 1},
           {"--stop", Flag::kTexts, "TEXT", "End the answer before this text; may be repeated"},
           {"--temperature", Flag::kNumber, "T", "0, the default, always takes the likeliest token", 0, 1e6},
           {"--top-k", Flag::kInteger, "K", "Sample from the K likeliest tokens"},
           {"--top-p", Flag::kNumber, "P", "Sample from the likeliest tokens that make up this probability", 0, 1},
           {"--min-p", Flag::kNumber, "P", "Skip tokens below this share of the likeliest one's probability", 0, 1},
           {"--repetition-penalty", Flag::kNumber, "R", "Above 1, discourages tokens that have appeared", 1e-6, 1e6},
           {"--seed", Flag::kInteger, "N", "Makes sampling repeatable (default: random)", 0, 9e18},
           {"--context", Flag::kInteger, "N", "Tokens of prompt and answer to keep (default: the model's limit)", 2},
           {"--no-draft", Flag::kSwitch, "", "Turn off prompt-lookup drafting, which changes only the speed"}},
          run};
}

}  // namespace nopal::cli
