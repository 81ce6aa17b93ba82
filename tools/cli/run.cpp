// nopal run: one answer, or a chat.
#include <algorithm>
#include <set>

#include "tools/cli/input.h"
#include "tools/cli/invocation.h"
#include "tools/cli/signals.h"
#include "tools/cli/speech/question.h"

namespace nopal::cli {
namespace {

// So that a script can read the same keys whether or not the run succeeded.
constexpr const char* kNoCompletion = R"({
  "success": false, "error": null, "response": "", "reasoning": null, "function_calls": [], "finish_reason": null,
  "sources": [], "confidence": null, "confidence_calibrated": false, "confidence_threshold": null,
  "cloud_handoff": false, "cloud_handoff_reason": null, "time_to_first_token_ms": 0, "total_time_ms": 0,
  "prefill_tps": 0, "decode_tps": 0, "prefill_tokens": 0, "decode_tokens": 0, "cached_tokens": 0, "drafted_tokens": 0,
  "accepted_tokens": 0, "forced_tokens": 0, "ram_usage_mb": null, "ram_private_mb": null, "backends": [],
  "recoveries": [], "dropped_messages": 0, "seed": null})";

void require_flag(const Invocation& invocation, const char* key, const char* needed, const char* message) {
  if (invocation.has(key) && !invocation.has(needed)) throw UsageError(message);
}

Json read_tool_choice(const Json& tools, const std::string& choice) {
  if (choice == "auto" || choice == "required" || choice == "none") return choice;
  const auto is_chosen = [&](const Json& tool) {
    const Json& function = tool.contains("function") ? tool["function"] : tool;
    return function.contains("name") && function["name"] == choice;
  };
  if (std::none_of(tools.begin(), tools.end(), is_chosen)) {
    throw UsageError(fmt::format("--tool-choice must be auto, required, none or a tool's name, but is \"{}\"", choice));
  }
  return {{"type", "function"}, {"function", {{"name", choice}}}};
}

// All of a request but its messages.
Json read_settings(Invocation& invocation) {
  require_flag(invocation, "tool_choice", "tools", "--tool-choice needs --tools");
  require_flag(invocation, "rag_model", "rag", "--rag-model needs --rag");
  require_flag(invocation, "speech_model", "audio", "--speech-model needs --audio");
  if (const std::string detail = invocation.text("image_detail");
      invocation.has("image_detail") && detail != "low" && detail != "high") {
    throw UsageError("--image-detail must be low or high");
  }
  if (invocation.has("thinking") && invocation.has("no_thinking"))
    throw UsageError("choose --thinking or --no-thinking");
  if (invocation.has("stop") && std::ranges::count(invocation.arguments["stop"], Json("")) > 0) {
    throw UsageError("--stop needs some text");
  }

  Json request = invocation.pick({"max_tokens", "temperature", "top_k", "top_p", "min_p", "repetition_penalty", "seed",
                                  "stop", "strict", "max_tools", "thinking"});
  request["draft"] = !invocation.has("no_draft");
  if (invocation.has("no_thinking")) request["thinking"] = false;
  if (const std::string path = invocation.text("schema"); invocation.has("schema")) {
    request["schema"] = parse_json(read_text_file(path), path);
    if (request["schema"].is_null()) fail(ErrorKind::kBadFile, "{} must hold a JSON Schema", path);
  }
  if (invocation.has("tools")) request["tools"] = read_json_list(invocation.text("tools"), "tools");
  if (invocation.has("tool_choice"))
    request["tool_choice"] = read_tool_choice(request["tools"], invocation.text("tool_choice"));
  if (invocation.has("rag")) request["rag"]["path"] = invocation.text("rag");
  if (invocation.has("rag_model")) request["rag"]["model"] = invocation.text("rag_model");
  if (const std::string route = invocation.text("route"); invocation.has("route")) {
    if (route != "local" && route != "hybrid" && route != "cloud")
      throw UsageError("--route must be local, hybrid or cloud");
    request["router"]["mode"] = route;
  }
  if (invocation.has("threshold")) request["router"]["threshold"] = invocation.arguments["threshold"];
  return request;
}

class Conversation {
 public:
  Conversation(Invocation& invocation, const Json& settings) : invocation_(invocation), settings_(settings) {
    check(nopal_session_create(invocation.model(), nullptr, &session_));
  }
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;
  ~Conversation() { nopal_session_free(session_); }

  // `key` is "messages" or "prompt". Without --json, the answer is printed as it comes.
  Json answer(const char* key, const Json& value) {
    Json request = settings_;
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
  const Json& settings_;
  nopal_session* session_ = nullptr;
  Relay relay_;
  bool line_is_open_ = false;
};

Json message(const char* role, const Json& content) { return {{"role", role}, {"content", content}}; }

Json image_part(const Invocation& invocation, const std::string& path) {
  require_utf8(path, "the name of an image");
  Json part = {{"type", "image"}, {"path", path}};
  if (invocation.has("image_detail")) part["detail"] = invocation.text("image_detail");
  return part;
}

// Models are trained with the images before the words.
Json after_images(Json images, const Json& content) {
  if (images.empty()) return content;
  if (content.is_array()) {
    images.insert(images.end(), content.begin(), content.end());
  } else {
    images.push_back({{"type", "text"}, {"text", content}});
  }
  return images;
}

// A call is named after the place that its result will have among the messages.
std::string call_id(std::size_t place) { return fmt::format("call_{}", place); }

Json message_of(const Json& completion, std::size_t place) {
  Json answer = message("assistant", completion["response"]);
  for (const Json& call : completion["function_calls"]) {
    const Json function = {{"name", call["name"]}, {"arguments", dump_json(call["arguments"])}};
    answer["tool_calls"].push_back({{"id", call_id(++place)}, {"type", "function"}, {"function", function}});
    // A cloud model may want its own notes on a call back.
    if (call.contains("extra_content")) answer["tool_calls"].back()["extra_content"] = call["extra_content"];
  }
  return answer;
}

void finish(Invocation& invocation, const Json& completion) {
  Console& console = invocation.console;
  if (invocation.has("json")) return console.write(dump_json(completion) + "\n");
  for (const Json& call : completion["function_calls"]) console.write(dump_json(call) + "\n");

  const bool was_handed_off = completion["cloud_handoff"] == true;
  if (completion["finish_reason"] == "length") {
    if (!was_handed_off && completion["decode_tokens"] != invocation.arguments.value("max_tokens", 0)) {
      console.note("nopal: warning: the answer was cut short, because the context is full");
    } else if (invocation.has("schema") || invocation.has("tools") ||
               completion["response"].get<std::string>().empty()) {
      console.note("nopal: warning: the answer was cut short by the token limit");
    }
  }
  if (const Json& reason = completion["cloud_handoff_reason"]; was_handed_off) {
    console.note(
        fmt::format("nopal: the cloud model answered ({})", reason.is_string() ? reason.get<std::string>() : ""));
  }
  std::set<std::string> sources;
  for (const Json& passage : completion["sources"]) {
    const std::string source = passage.value("source", "");
    if (sources.insert(source).second) console.note("Source: " + source);
  }
}

// After an answer that calls tools, each of the next lines is the result of a call. `images` go with the next question.
void chat(Invocation& invocation, const Json& settings, Json messages, Json images) {
  constexpr std::string_view kImageCommand = "/image ";
  Conversation conversation(invocation, settings);
  std::size_t awaited_results = 0;
  invocation.console.note("Ctrl-C stops an answer, and Ctrl-D ends the chat.");
  for (;;) {
    forgive_interruption();
    stop_if_interrupted();
    invocation.console.ask(awaited_results > 0 ? "\nresult> " : "\n> ");
    const std::optional<std::string> line = read_line();
    if (!line && !interrupted()) return invocation.console.note("");
    if (!line || line->empty()) continue;
    if (awaited_results == 0 && line->starts_with(kImageCommand)) {
      images.push_back(image_part(invocation, line->substr(kImageCommand.size())));
      continue;
    }

    const Json shown = std::exchange(images, Json::array());
    Json longer = messages;
    longer.push_back(message(awaited_results > 0 ? "tool" : "user", after_images(shown, *line)));
    if (awaited_results > 0) longer.back()["tool_call_id"] = call_id(messages.size());
    if (awaited_results > 1) {
      --awaited_results;
      messages = std::move(longer);
      continue;
    }
    try {
      const Json completion = conversation.answer("messages", longer);
      finish(invocation, completion);
      if (completion["finish_reason"] == "cancelled" && completion["decode_tokens"] == 0) continue;
      longer.push_back(message_of(completion, longer.size()));
      awaited_results = completion["function_calls"].size();
      messages = std::move(longer);
    } catch (const CallFailed& error) {
      // A mistyped name should not end the chat.
      if (error.status != NOPAL_TOO_LONG && shown.empty()) throw;
      invocation.console.note(fmt::format("nopal: {}", error.what()));
    }
  }
}

// The instruction first, then what was said, and then what was piped in.
std::string read_prompt(Invocation& invocation) {
  std::string prompt = invocation.text("prompt");
  require_utf8(prompt, "the prompt");
  const auto join = [&](const std::string& more) { prompt += (prompt.empty() || more.empty() ? "" : "\n\n") + more; };
  if (invocation.has("audio")) join(transcribe_question(invocation));
  const bool reads_input = invocation.has("prompt") || !(invocation.has("messages") || invocation.has("audio"));
  if (reads_input && !input_is_terminal()) join(read_piped_input(invocation.console));
  return prompt;
}

void run(Invocation& invocation) {
  invocation.failure = parse_json(kNoCompletion, "a completion");
  const bool raw = invocation.has("raw"), has_messages = invocation.has("messages");
  if (raw && (has_messages || invocation.has("system") || invocation.has("tools") || invocation.has("image"))) {
    throw UsageError("--raw takes neither --system nor --messages nor --tools nor --image");
  }
  const Json settings = read_settings(invocation);

  Json messages = has_messages ? read_json_list(invocation.text("messages"), "messages") : Json::array();
  if (invocation.has("system")) {
    require_utf8(invocation.text("system"), "the system prompt");
    messages.insert(messages.begin(), message("system", invocation.text("system")));
  }
  Json images = Json::array();
  for (const Json& path : invocation.arguments.value("image", images)) images.push_back(image_part(invocation, path));
  const bool has_question = has_messages || invocation.has("prompt") || invocation.has("audio");
  if (input_is_terminal() && !raw && !has_question) return chat(invocation, settings, messages, images);

  const std::string prompt = read_prompt(invocation);
  if (prompt.empty() && !has_messages) throw UsageError("the prompt is empty; give one with -p, or pipe one in");
  if (!prompt.empty()) messages.push_back(message("user", prompt));
  if (!images.empty()) {
    if (messages.empty() || !messages.back().contains("content") || messages.back().value("role", Json()) != "user") {
      throw UsageError("--image needs a question; give one with -p");
    }
    messages.back()["content"] = after_images(images, messages.back()["content"]);
  }
  Conversation conversation(invocation, settings);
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
           {"--image", Flag::kTexts, "FILE", "A JPEG or PNG image to ask about; may be repeated"},
           {"--image-detail", Flag::kText, "DETAIL", "high (the default), or low, which is several times as fast"},
           {"--audio", Flag::kText, "FILE", "A spoken question, whose words join the prompt"},
           {"--speech-model", Flag::kText, "MODEL", "The model that transcribes --audio"},
           {"--schema", Flag::kText, "FILE", "A JSON Schema that the answer must satisfy"},
           {"--tools", Flag::kText, "FILE", "A JSON list of tool definitions; calls are printed a line each"},
           {"--tool-choice", Flag::kText, "CHOICE", "auto (the default), required, none, or the name of a tool"},
           {"--max-tools", Flag::kInteger, "N", "Show the model only the N most relevant tools (default: 8)", 1},
           {"--strict", Flag::kSwitch, "", "Refuse a schema with a keyword that cannot be enforced"},
           {"--thinking", Flag::kSwitch, "", "Let a model that can reason do so before it answers"},
           {"--no-thinking", Flag::kSwitch, "", "Make it answer at once"},
           {"--rag", Flag::kText, "PATH", "Answer from the documents in this file or folder"},
           {"--rag-model", Flag::kText, "MODEL", "The embedding model that searches them"},
           {"--route", Flag::kText, "MODE", "local, hybrid or cloud (default: as configured, or local)"},
           {"--threshold", Flag::kNumber, "X", "In hybrid mode, hand off answers of less confidence", 0, 1},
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
