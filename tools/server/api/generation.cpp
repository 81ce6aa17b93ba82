#include "tools/server/api/generation.h"

#include "tools/server/api/completion_request.h"
#include "tools/server/api/warnings.h"
#include "tools/server/api/wire.h"
#include "tools/server/http/random_id.h"

namespace nopal::server {
namespace {

constexpr Metric kTokens{"nopal_tokens_total", "Tokens that were read, found in a cache, and written"};
constexpr Metric kFirstToken{"nopal_time_to_first_token_seconds", "From a completion's start, without its wait"};

bool has_images(const Json& request) {
  for (const Json& message : request.value("messages", Json::array())) {
    for (const Json& part : message.value("content", Json())) {
      if (part.contains("image_url")) return true;
    }
  }
  return false;
}

Json complete_in_session(Reply& reply, LoadedModel& loaded, const Json& request, const OnText& on_event) {
  const SessionPool::Lease session(loaded.sessions, cache_key(request));
  const Reply::Canceller canceller(reply, [&] { session->cancel(); });
  return call_mapping_image_errors(loaded, request,
                                   [&] { return session->complete_events(dump_json(request), on_event); });
}

Json without_folders(Json sources, const PathFilter& paths) {
  for (Json& passage : sources) passage["source"] = paths.apply(passage["source"]);
  return sources;
}

void account_for(Service& service, const Json& result) {
  service.metrics.count(kTokens, R"(kind="prefill")", result["prefill_tokens"]);
  service.metrics.count(kTokens, R"(kind="cached")", result["cached_tokens"]);
  service.metrics.count(kTokens, R"(kind="decode")", result["decode_tokens"]);
  if (result["decode_tokens"] > 0) {
    service.metrics.observe(kFirstToken, "", result.value("time_to_first_token_ms", 0.0) / 1e3);
  }
}

}  // namespace

Json generate(const RequestContext& context, LoadedModel& loaded, const Json& request, const OnEvent& on_event) {
  const PathFilter& paths = context.service.paths;
  Json warnings = Json::array(), logprobs, sources;
  const RuntimeListener listener = collect_warnings(context, warnings);
  const OnText relay = [&](std::string_view text) {
    Json event = Json::parse(text);
    const std::string type = event["type"];
    if (type == "logprobs") logprobs.push_back(event["logprobs"]);
    if (type == "sources") sources = without_folders(event["sources"], paths);
    if (type != "text" && type != "reasoning" && type != "tool_call") return;
    event["logprobs"] = std::exchange(logprobs, nullptr);
    if (!sources.is_null()) event["sources"] = std::exchange(sources, nullptr);
    on_event(event);
  };
  Json result = complete_in_session(context.reply, loaded, request, on_event ? relay : nullptr);
  account_for(context.service, result);
  result["sources"] = without_folders(result["sources"], paths);
  result["warnings"] = std::move(warnings);
  if (on_event || !result.contains("logprobs")) result["logprobs"] = std::move(logprobs);
  if (result["finish_reason"] == "cancelled") refuse_as_cancelled(context, on_event != nullptr, metadata_of(result));
  mark_origin(context, result);
  return result;
}

Json call_mapping_image_errors(const LoadedModel& loaded, const Json& request,
                               const std::function<std::string()>& call) {
  try {
    return Json::parse(call());
  } catch (const Exception& error) {
    if (error.status() != NOPAL_BAD_FILE) throw;
    loaded.model.inspect();  // fails too if the bad file is the model
    if (!has_images(request)) throw;
    refuse(kInvalid, "{}", error.what());
  }
}

Json metadata_of(Json result) {
  for (const char* key : {"success", "error", "response", "reasoning", "function_calls", "logprobs"}) result.erase(key);
  return result;
}

bool is_cut(const Json& result) {
  return result["finish_reason"] == "length" || result["finish_reason"] == "repetition";
}

std::size_t prompt_tokens_of(const Json& result) {
  return result["prefill_tokens"].get<std::size_t>() + result["cached_tokens"].get<std::size_t>();
}

std::string call_id_of(const Json& call) { return call.value("id", random_id("call_")); }

}  // namespace nopal::server
