#include "sdk/completion/local.h"

#include <random>

#include "models/language/prompt.h"
#include "sdk/figures.h"
#include "support/json.h"

namespace nopal::sdk {
namespace {

language::GenerationOptions read_options(const JsonFields& request) {
  constexpr double kLargest = 1e6;
  language::GenerationOptions options;
  text::SamplingOptions& sampling = options.sampling;
  sampling.temperature = request.number("temperature", 0, kLargest, sampling.temperature);
  sampling.top_k = request.integer("top_k", 0, INT32_MAX, sampling.top_k);
  sampling.top_p = request.number("top_p", 0, 1, sampling.top_p);
  sampling.min_p = request.number("min_p", 0, 1, sampling.min_p);
  sampling.repetition_penalty = request.number("repetition_penalty", 0, kLargest, sampling.repetition_penalty);
  const bool needs_seed = sampling.temperature > 0 && request.find("seed") == nullptr;
  sampling.seed = needs_seed ? std::random_device()() : request.integer("seed", 0, INT64_MAX, 0);
  options.stop_strings = request.strings("stop");
  options.max_tokens = request.integer("max_tokens", 1, INT32_MAX, INT32_MAX);
  options.draft = request.boolean("draft", options.draft);
  return options;
}

language::Prompt read_prompt(const JsonFields& request, const Model& model, std::size_t max_tokens) {
  const Json* messages = request.find("messages");
  if ((messages == nullptr) == (request.find("prompt") == nullptr)) {
    fail(ErrorKind::kInvalidArgument, R"(the request needs either "messages" or "prompt")");
  }
  if (messages == nullptr) return language::plain_prompt(model.file(), request.string("prompt"));
  return language::chat_prompt(model.file(), language::read_messages(*messages), model.context(), max_tokens);
}

const char* name_of(language::FinishReason reason) {
  if (reason == language::FinishReason::kStop) return "stop";
  return reason == language::FinishReason::kLength ? "length" : "cancelled";
}

double speed(std::size_t tokens, double seconds) {
  return seconds > 0 ? rounded(static_cast<double>(tokens) / seconds, 2) : 0;
}

Json describe(const language::Completion& completion, double total_seconds) {
  // The first token comes from the prefill, so the decode steps made one fewer.
  const std::size_t decoded = std::max<std::size_t>(completion.decode_tokens, 1) - 1;
  Json result = {{"success", true},
                 {"error", nullptr},
                 {"response", completion.text},
                 {"function_calls", Json::array()},
                 {"finish_reason", name_of(completion.finish_reason)},
                 {"sources", Json::array()},
                 {"confidence", nullptr},
                 {"confidence_threshold", nullptr},
                 {"cloud_handoff", false},
                 {"cloud_handoff_reason", nullptr},
                 {"time_to_first_token_ms", rounded((total_seconds - completion.decode_seconds) * 1e3, 3)},
                 {"total_time_ms", rounded(total_seconds * 1e3, 3)},
                 {"prefill_tps", speed(completion.prefill_tokens, completion.prefill_seconds)},
                 {"decode_tps", speed(decoded, completion.decode_seconds)},
                 {"prefill_tokens", completion.prefill_tokens},
                 {"decode_tokens", completion.decode_tokens},
                 {"cached_tokens", completion.cached_tokens},
                 {"drafted_tokens", completion.drafted_tokens},
                 {"accepted_tokens", completion.accepted_tokens}};
  result.update(describe_memory());
  Json& backends = result["backends"] = Json::array();
  for (const host::Backend* backend : completion.backends) backends.push_back(backend->name());
  return result;
}

Json describe(const std::vector<host::Setback>& setbacks) {
  Json recoveries = Json::array();
  for (const auto& [backend, reason] : setbacks)
    recoveries.push_back({{"backend", backend->name()}, {"reason", reason}});
  return recoveries;
}

}  // namespace

Json LocalAnswerer::answer(const Json& request, const language::TextSink& sink, language::Watcher* watcher,
                           const Stopwatch& time, Call& call) {
  const JsonFields fields(request, "the request", ErrorKind::kInvalidArgument);
  fields.reject_unknown({"messages", "prompt", "max_tokens", "temperature", "top_k", "top_p", "min_p",
                         "repetition_penalty", "seed", "stop", "draft"});
  language::GenerationOptions options = read_options(fields);
  options.watcher = watcher;
  const language::Prompt prompt = read_prompt(fields, model_, options.max_tokens);
  if (prompt.dropped_messages > 0 && prompt.tokens.size() < model_.context()) {
    call.warn(fmt::format("the chat has outgrown the context of {} tokens, so its oldest {} messages were dropped",
                          model_.context(), prompt.dropped_messages));
  }

  const language::Completion completion = session_.generate(prompt.tokens, options, sink, call);
  Json description = describe(completion, time.seconds());
  description["recoveries"] = describe(model_.placed().program().setbacks());
  description["dropped_messages"] = prompt.dropped_messages;
  description["seed"] = options.sampling.temperature > 0 ? Json(options.sampling.seed) : Json();
  return description;
}

}  // namespace nopal::sdk
