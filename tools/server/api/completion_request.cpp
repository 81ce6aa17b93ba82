#include "tools/server/api/completion_request.h"

#include <nopal/nopal.hpp>

#include "tools/server/api/messages.h"
#include "tools/server/api/wire.h"

namespace nopal::server {
namespace {

constexpr std::size_t kMaxChoices = 128, kMaxTools = 1024, kMaxStops = 64, kMaxBiases = 1024;
// Each of its patterns is compiled.
constexpr std::size_t kMaxRouterBytes = 16 << 10;
constexpr std::int64_t kMaxLogprobs = 20, kDefaultTextTokens = 16;
// A later one overrides an earlier one.
constexpr const char* kTokenLimitKeys[] = {"max_tokens", "n_predict", "max_completion_tokens"};

// The library's options that mean the same here, as its table says.
Json shared_options(const JsonFields& body) {
  static const Json description = Json::parse(describe_completion());
  Json options = Json::object();
  for (const Json& option : description["options"]) {
    const auto& name = option["name"].get_ref<const std::string&>();
    if (const Json* value = body.find(name); value != nullptr && option["server"] == true) options[name] = *value;
  }
  return options;
}

void read_response_format(const JsonFields& format, Json& request) {
  const std::string type = format.string("type");
  if (type == "json_object") {
    request["schema"] = format.find("schema") != nullptr ? format.at("schema") : Json{{"type", "object"}};
  } else if (type == "json_schema") {
    const JsonFields definition = fields_of(format.at("json_schema"), "json_schema");
    request["schema"] = definition.at("schema");
    request["strict"] = definition.boolean("strict", false);
  } else if (type != "text") {
    format.reject("type", "text, json_object or json_schema");
  }
}

// llama.cpp also takes pairs of a token and its bias, where false bans the token.
Json read_logit_bias(const JsonFields& body) {
  const Json& given = body.at("logit_bias");
  if (given.size() > kMaxBiases) refuse(kTooLarge, "\"logit_bias\" may have {} tokens", kMaxBiases);
  if (!given.is_array()) return given;
  Json biases = Json::object();
  for (const Json& pair : given) {
    if (!pair.is_array() || pair.size() != 2) body.reject("logit_bias", "an object, or pairs of a token id and a bias");
    biases[dump_json(pair[0])] = pair[1] == false ? Json(-100) : pair[1];
  }
  return biases;
}

// The clients of llama.cpp, vLLM and Ollama have other names for some options, and send -1 or "" for "not set".
Json read_options(const JsonFields& body) {
  Json options = shared_options(body);
  if (const Json* penalty = body.find("repeat_penalty")) options.emplace("repetition_penalty", Json(*penalty));
  if (options.contains("top_k") && options["top_k"] == -1) options["top_k"] = 0;
  if (options.contains("logit_bias")) options["logit_bias"] = read_logit_bias(body);
  for (const char* key : kTokenLimitKeys) {
    if (body.find(key) == nullptr) continue;
    options["max_tokens"] = body.at(key) == -1 ? Json() : Json(body.integer(key, 1, INT32_MAX));
  }
  if (const std::int64_t seed = body.integer("seed", INT64_MIN, INT64_MAX, -1); seed != -1) {
    options["seed"] = seed & INT64_MAX;
  }
  std::vector<std::string> stops = body.strings("stop");
  if (stops.size() > kMaxStops) body.reject("stop", fmt::format("up to {} strings", kMaxStops));
  std::erase(stops, "");
  options["stop"] = stops;
  for (const char* key : {"json_schema", "guided_json"}) {
    if (const Json* schema = body.find(key)) options["schema"] = *schema;
  }
  return options;
}

CompletionRequest read_common(const JsonFields& body) {
  refuse_any_of(body, {"functions", "function_call"}, R"(use "tools")");
  refuse_any_of(body, {"grammar", "guided_choice", "guided_grammar", "guided_regex", "structured_outputs"},
                R"(give a JSON Schema in "response_format")");
  refuse_any_of(body, {"audio"}, "the models answer in text");
  CompletionRequest asked{.model = body.string("model", "")};
  asked.common = read_options(body);
  if (body.find("response_format") != nullptr) read_response_format(object_in(body, "response_format"), asked.common);
  if (const Json* router = body.find("router")) {
    fields_of(*router, "router").reject_unknown({"mode", "threshold", "allow", "keep_local", "documents"});
    if (dump_json(*router).size() > kMaxRouterBytes) refuse(kTooLarge, "\"router\" may have {} bytes", kMaxRouterBytes);
    asked.common["router"] = *router;
  }
  check_text_size(dump_json(asked.common).size());
  asked.choices_each = body.integer("n", 1, kMaxChoices, 1);
  asked.streams = body.boolean("stream", false);
  asked.streams_usage = object_in(body, "stream_options").boolean("include_usage", false);
  return asked;
}

// Strings are not escaped, which would take long for an image.
// NOLINTNEXTLINE(misc-no-recursion): parsing has bounded the depth
void append_values(const Json& value, std::string& text) {
  if (value.is_structured()) {
    for (const Json& inner : value) append_values(inner, text);
  } else if (value.is_string()) {
    text += value.get_ref<const std::string&>();
  } else {
    text += dump_json(value);
  }
}

}  // namespace

Json CompletionRequest::request(std::size_t choice) const {
  Json one = common;
  if (!prompts.empty()) one["prompt"] = prompts[choice / choices_each];
  if (one.contains("seed")) one["seed"] = (one["seed"].get<std::uint64_t>() + choice % choices_each) & INT64_MAX;
  return one;
}

CompletionRequest read_chat_request(const JsonFields& body, const Json& rag) {
  refuse_any_of(body, {"suffix"}, "send it to /v1/completions");
  CompletionRequest asked = read_common(body);
  Json& request = asked.common;
  request.update(picked(body, {"tools", "tool_choice"}));
  if (const Json* tools = body.find("tools"); tools != nullptr && tools->size() > kMaxTools) {
    refuse(kTooLarge, "a request may have {} tools", kMaxTools);
  }
  request["messages"] = read_safe_messages(body, dump_json(request).size());
  if (body.boolean("logprobs", false)) {
    request["logprobs"] = body.integer("top_logprobs", 0, kMaxLogprobs, 0);
  } else if (body.integer("top_logprobs", 0, kMaxLogprobs, 0) > 0) {
    refuse(kInvalid, R"("top_logprobs" needs "logprobs": true)");
  }
  if (const std::string effort = body.string("reasoning_effort", ""); !effort.empty()) {
    request["thinking"] = effort != "none" && effort != "minimal";
  }
  if (const Json* variables = body.find("chat_template_kwargs")) {
    const JsonFields fields = fields_of(*variables, "chat_template_kwargs");
    if (fields.find("enable_thinking") != nullptr) request["thinking"] = fields.boolean("enable_thinking");
  }
  if (body.boolean("rag", !rag.is_null())) {
    if (rag.is_null()) refuse(kInvalid, "this server has no documents; start it with --rag");
    request["rag"] = rag;
  }
  return asked;
}

CompletionRequest read_text_request(const JsonFields& body) {
  CompletionRequest asked = read_common(body);
  asked.prompts = read_texts(body, "prompt", kMaxChoices);
  if (asked.choices() > kMaxChoices) refuse(kInvalid, "a request may have {} choices in all", kMaxChoices);
  asked.common.emplace("max_tokens", Json(kDefaultTextTokens));
  if (const std::string suffix = body.string("suffix", ""); !suffix.empty()) {
    check_text_size(suffix.size());
    asked.common["suffix"] = suffix;
  }
  if (body.find("logprobs") != nullptr) asked.common["logprobs"] = body.integer("logprobs", 0, kMaxLogprobs);
  if (body.integer("best_of", 1, kMaxChoices, 1) > static_cast<std::int64_t>(asked.choices_each)) {
    refuse(kUnsupported, R"("best_of" above "n" is not supported)");
  }
  asked.echoes = body.boolean("echo", false);
  if (asked.echoes && asked.common.contains("logprobs")) {
    refuse(kUnsupported, R"("echo" with "logprobs" is not supported; `nopal score` scores a text)");
  }
  return asked;
}

CompletionRequest read_translated(const Json& body, const Json& rag) {
  const JsonFields fields = fields_of(body, "the request");
  return body.contains("prompt") ? read_text_request(fields) : read_chat_request(fields, rag);
}

Json common_keys(const JsonFields& body) {
  Json keys = shared_options(body);
  keys.update(picked(body, {"model", "stream", "seed", "repeat_penalty", "rag", "router"}));
  return keys;
}

Json schema_format(const Json& schema, bool is_strict) {
  return {{"type", "json_schema"}, {"json_schema", {{"schema", schema}, {"strict", is_strict}}}};
}

std::string cache_key(const Json& request) {
  if (request.contains("prompt")) return request["prompt"];
  std::string text = request.contains("tools") ? dump_json(request["tools"]) : "";
  append_values(request["messages"], text);
  return text;
}

}  // namespace nopal::server
