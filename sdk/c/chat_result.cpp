#include "sdk/c/chat_result.h"

#include "sdk/c/figures.h"
#include "sdk/c/retrieval.h"

namespace nopal::sdk {
namespace {

// In the order of engine::FinishReason.
constexpr const char* kFinishReasons[] = {"stop", "tool_calls", "length", "repetition", "cancelled"};

// A token may hold part of a character, so only its bytes are exact.
Json describe_logprob(const engine::Logprob& token) {
  constexpr double kImpossible = -9999;  // JSON has no infinity
  return {{"token", token.bytes},
          {"bytes", std::vector<std::uint8_t>(token.bytes.begin(), token.bytes.end())},
          {"logprob", token.value > kImpossible ? token.value : kImpossible}};
}

Json describe_token(const engine::TokenLogprobs& token) {
  Json entry = describe_logprob(token.chosen);
  Json& top = entry["top_logprobs"] = Json::array();
  for (const engine::Logprob& other : token.top) top.push_back(describe_logprob(other));
  return entry;
}

Json describe_call(const chat::ToolCall& call) {
  Json entry = {{"name", call.name}, {"arguments", call.arguments}};
  if (!call.id.empty()) entry["id"] = call.id;
  if (!call.extra_content.is_null()) entry["extra_content"] = call.extra_content;
  return entry;
}

template <class Items, class Describe>
Json list_from(const Items& items, Describe describe_item) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(describe_item(item));
  return list;
}

struct EventWriter {
  Json operator()(const engine::TextDelta& delta) const { return {{"type", "text"}, {"text", delta.text}}; }
  Json operator()(const engine::ReasoningDelta& delta) const { return {{"type", "reasoning"}, {"text", delta.text}}; }
  Json operator()(const engine::TokenLogprobs& token) const {
    return {{"type", "logprobs"}, {"logprobs", describe_token(token)}};
  }
  Json operator()(const engine::Sources& sources) const {
    return {{"type", "sources"}, {"sources", list_from(sources.passages, describe_passage)}};
  }
  Json operator()(const engine::Retraction& /*retraction*/) const { return {{"type", "retraction"}}; }
  Json operator()(const engine::Warning& warning) const { return {{"type", "warning"}, {"message", warning.message}}; }
  Json operator()(const chat::ToolCallDelta& delta) const {
    Json event = {{"type", "tool_call"}, {"index", delta.index}};
    if (delta.start != nullptr) event.update(describe_call(*delta.start));
    event["arguments"] = delta.arguments;
    return event;
  }
};

}  // namespace

Json describe(const engine::ChatResult& result) {
  const language::Usage& usage = result.usage;
  Json json = {{"success", true},
               {"error", nullptr},
               {"response", result.response},
               {"reasoning", null_if_empty(result.reasoning)},
               {"function_calls", list_from(result.calls, describe_call)},
               {"finish_reason", kFinishReasons[static_cast<int>(result.finish_reason)]},
               {"stop_string", null_if_empty(result.stop_string)},
               {"sources", list_from(result.sources, describe_passage)},
               {"confidence", or_null(result.confidence)},
               {"confidence_calibrated", result.confidence_calibrated},
               {"confidence_threshold", or_null(result.confidence_threshold)},
               {"cloud_handoff", result.cloud_handoff},
               {"cloud_handoff_reason", or_null(result.cloud_handoff_reason)},
               {"time_to_first_token_ms", rounded(result.first_token_seconds * 1e3, 3)},
               {"total_time_ms", rounded(result.total_seconds * 1e3, 3)},
               {"prefill_tps", speed(usage.prefill_tokens, usage.prefill_seconds)},
               // The first token comes from the prefill, so the decode steps made one fewer.
               {"decode_tps", speed(std::max<std::size_t>(usage.decode_tokens, 1) - 1, usage.decode_seconds)},
               {"prefill_tokens", usage.prefill_tokens},
               {"decode_tokens", usage.decode_tokens},
               {"cached_tokens", usage.cached_tokens},
               {"drafted_tokens", usage.drafted_tokens},
               {"accepted_tokens", usage.accepted_tokens},
               {"forced_tokens", usage.forced_tokens},
               {"backends", list_from(usage.backends, [](const host::Backend* backend) { return backend->name(); })},
               {"recoveries", list_from(result.recoveries,
                                        [](const engine::Recovery& each) {
                                          return Json{{"backend", each.backend}, {"reason", each.reason}};
                                        })},
               {"dropped_messages", result.dropped_messages},
               {"dropped_tools", result.dropped_tools},
               {"seed", or_null(result.seed)}};
  json.update(describe_memory());
  if (const auto& route = result.route) {
    json["route"] = {{"destination", route->destination},
                     {"cause", route->cause != nullptr ? Json(route->cause) : Json()},
                     {"obstacle", or_null(route->obstacle)},
                     {"kind", null_if_empty(route->kind)},
                     {"prompt_confidence", or_null(route->prompt_confidence)}};
  }
  if (result.logprobs) json["logprobs"] = list_from(*result.logprobs, describe_token);
  return json;
}

Json describe_event(const engine::ChatEvent& event) { return std::visit(EventWriter(), event); }

}  // namespace nopal::sdk
