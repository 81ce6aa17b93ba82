// Ollama's API, but for /api/embed, which is with the other embeddings.
#include <cmath>

#include "tools/server/api/completion_request.h"
#include "tools/server/api/generation.h"
#include "tools/server/api/protocol.h"
#include "tools/server/api/translations.h"
#include "tools/server/api/wire.h"

namespace nopal::server {
namespace {

// Clients compare it with the releases of Ollama to choose the features that they use.
constexpr const char* kOllamaApiVersion = "0.12.11";

// The keys that hold an answer, or a piece of one.
using AnswerFormat = Json (*)(const Json& text, const Json& thinking, const Json& calls);

Json generate_answer(const Json& text, const Json& thinking, const Json& /*calls*/) {
  return thinking.is_null() ? Json{{"response", text}} : Json{{"response", text}, {"thinking", thinking}};
}

Json chat_answer(const Json& text, const Json& thinking, const Json& calls) {
  Json message = {{"role", "assistant"}, {"content", text}};
  if (!thinking.is_null()) message["thinking"] = thinking;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const Json& call = calls[i];
    Json described = {{"id", call_id_of(call)},
                      {"function", {{"index", i}, {"name", call["name"]}, {"arguments", call["arguments"]}}}};
    if (call.contains("extra_content")) described["extra_content"] = call["extra_content"];
    message["tool_calls"].push_back(std::move(described));
  }
  return {{"message", message}};
}

Json ollama_chunk(const ModelInfo& info, const Json& answer, const Json& logprobs) {
  Json chunk = {{"model", info.id}, {"created_at", utc_time(std::time(nullptr))}};
  chunk.update(answer);
  if (!logprobs.is_null()) chunk["logprobs"] = logprobs;
  chunk["done"] = false;
  return chunk;
}

// `seconds` include the wait for the model, which counts as its loading.
Json ollama_ending(const Json& result, double seconds) {
  const auto nanoseconds = [](double milliseconds) { return std::llround(std::max(milliseconds, 0.0) * 1e6); };
  const double prefill = result["time_to_first_token_ms"], working = result["total_time_ms"];
  return {{"done", true},
          {"done_reason", is_cut(result) ? "length" : "stop"},
          {"total_duration", nanoseconds(seconds * 1e3)},
          {"load_duration", nanoseconds(seconds * 1e3 - working)},
          {"prompt_eval_count", prompt_tokens_of(result)},
          {"prompt_eval_duration", nanoseconds(prefill)},
          {"eval_count", result["decode_tokens"]},
          {"eval_duration", nanoseconds(working - prefill)},
          {"nopal", metadata_of(result)}};
}

// Of any kind, if the request names one.
ModelInfo named_model(const RequestContext& context, const JsonFields& body) {
  const std::string name = ollama_model_name(body);
  return context.service.registry.find(name, name.empty() ? "language" : "");
}

// A request with nothing to answer asks the server to load the model, or to unload it.
void load_model(const RequestContext& context, const JsonFields& body, AnswerFormat format) {
  const ModelInfo info = named_model(context, body);
  const Json* keep_alive = body.find("keep_alive");
  const bool unloads = keep_alive != nullptr && (*keep_alive == 0 || *keep_alive == "0" || *keep_alive == "0s");
  if (!unloads) context.service.cache.lease(info);
  if (unloads && !context.service.cache.close(info)) refuse(kConflict, "{} is in use", info.id);
  Json response = ollama_chunk(info, format("", {}, {}), {});
  response.update({{"done", true}, {"done_reason", unloads ? "unload" : "load"}});
  send_json(context.reply, response);
}

void answer_as_ollama(const RequestContext& context, Json (*translate)(const JsonFields&), AnswerFormat format) {
  const JsonBody given(context.request);
  const Json body = translate(*given);
  if (body.contains("messages") && body["messages"].empty()) return load_model(context, *given, format);
  const Stopwatch time;
  const CompletionRequest asked = read_translated(body, context.service.rag);
  const ModelInfo info = context.service.registry.find(asked.model, "language");
  const auto send_piece = [&](const Json& answer, const Json& logprobs) {
    stream_json(context.request, context.reply, ollama_chunk(info, answer, logprobs));
  };
  const OnEvent on_event = [&](const Json& event) {
    const bool is_text = event["type"] == "text", is_reasoning = event["type"] == "reasoning";
    send_piece(format(is_text ? event["text"] : Json(""), is_reasoning ? event["text"] : Json(), {}),
               event["logprobs"]);
  };
  const Json result =
      generate(context, *context.admit(info).loaded, asked.request(0), asked.streams ? on_event : nullptr);

  // The arguments of a call are an object here, so the calls come whole.
  const Json& calls = result["function_calls"];
  if (asked.streams && !calls.empty()) send_piece(format("", {}, calls), {});
  const Json rest = asked.streams ? format("", {}, {}) : format(result["response"], result["reasoning"], calls);
  Json last = ollama_chunk(info, rest, result["logprobs"]);
  last.update(ollama_ending(result, time.seconds()));
  asked.streams ? stream_json(context.request, context.reply, last) : send_json(context.reply, last);
}

Json model_details(const ModelInfo& info) {
  const auto parameters = static_cast<double>(info.parameters);
  return {{"parent_model", ""},
          {"format", "cact"},
          {"family", info.family},
          {"families", Json::array({info.family})},
          {"parameter_size",
           parameters < 1e9 ? fmt::format("{:.2f}M", parameters / 1e6) : fmt::format("{:.1f}B", parameters / 1e9)},
          {"quantization_level", fmt::format("{}{:.0f}", info.bits > 15 ? 'F' : 'Q', info.bits)}};
}

}  // namespace

void ollama_chat(const RequestContext& context) { answer_as_ollama(context, translate_ollama_chat, chat_answer); }

void ollama_generate(const RequestContext& context) {
  answer_as_ollama(context, translate_ollama_generate, generate_answer);
}

void ollama_tags(const RequestContext& context) {
  Json models = Json::array();
  for (const ModelInfo& info : context.service.registry.list()) {
    if (info.kind == "speech" || info.kind == "speakers") continue;  // no route of Ollama's can use it
    // Clients use the digest only to tell models apart, and a hash of the weights would take seconds.
    const std::size_t digest = std::hash<std::string>()(fmt::format("{} {} {}", info.id, info.bytes, info.created));
    models.push_back({{"name", info.id},
                      {"model", info.id},
                      {"modified_at", utc_time(info.created)},
                      {"size", info.bytes},
                      {"digest", fmt::format("{:016x}", digest)},
                      {"details", model_details(info)}});
  }
  send_json(context.reply, {{"models", models}});
}

void ollama_show(const RequestContext& context) {
  const ModelInfo info = named_model(context, *JsonBody(context.request));
  Json facts = {{"general.architecture", info.family}, {"general.parameter_count", info.parameters}};
  if (info.context > 0) facts[info.family + ".context_length"] = context.service.cache.context_of(info);
  Json capabilities = Json::array();
  const bool is_language = info.kind == "language";
  for (const auto& [name, has] : {std::pair{"completion", is_language},
                                  {"tools", is_language},
                                  {"vision", info.has_vision},
                                  {"thinking", info.has_thinking},
                                  {"insert", info.has_infill},
                                  {"embedding", info.kind == "embedding"}}) {
    if (has) capabilities.push_back(name);
  }
  send_json(context.reply, {{"modified_at", utc_time(info.created)},
                            {"details", model_details(info)},
                            {"model_info", facts},
                            {"capabilities", capabilities}});
}

void ollama_version(const RequestContext& context) {
  send_json(context.reply, {{"version", kOllamaApiVersion}, {"nopal", {{"version", version()}}}});
}

}  // namespace nopal::server
