#include "models/language/session.h"

#include <random>

#include "models/language/prompt.h"
#include "sdk/boundary.h"
#include "sdk/figures.h"
#include "sdk/model.h"

namespace nopal::sdk {
namespace {

struct Session {
  explicit Session(std::shared_ptr<Model> shared) : model(std::move(shared)), session(model->placed()) {}

  std::shared_ptr<Model> model;
  language::Session session;
  Cancellations cancellations{0};
  std::atomic<bool> busy{false};
};

// Not a mutex: a second call may come from the first one's callback, on the same thread.
class Exclusive {
 public:
  explicit Exclusive(Session& session) : busy_(session.busy) {
    if (busy_.exchange(true)) throw Busy("the session is in another call; wait for it, or use a session of your own");
  }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive() { busy_ = false; }

 private:
  std::atomic<bool>& busy_;
};

language::GenerationOptions read_options(const Request& request) {
  constexpr double kLargest = 1e6;
  language::GenerationOptions options;
  text::SamplingOptions& sampling = options.sampling;
  sampling.temperature = request->number("temperature", 0, kLargest, sampling.temperature);
  sampling.top_k = request->integer("top_k", 0, INT32_MAX, sampling.top_k);
  sampling.top_p = request->number("top_p", 0, 1, sampling.top_p);
  sampling.min_p = request->number("min_p", 0, 1, sampling.min_p);
  sampling.repetition_penalty = request->number("repetition_penalty", 0, kLargest, sampling.repetition_penalty);
  const bool needs_seed = sampling.temperature > 0 && request->find("seed") == nullptr;
  sampling.seed = needs_seed ? std::random_device()() : request->integer("seed", 0, INT64_MAX, 0);
  options.stop_strings = request->strings("stop");
  options.max_tokens = request->integer("max_tokens", 1, INT32_MAX, INT32_MAX);
  options.draft = request->boolean("draft", options.draft);
  return options;
}

language::Prompt read_prompt(const Request& request, const Model& model, std::size_t max_tokens) {
  const Json* messages = request->find("messages");
  if ((messages == nullptr) == (request->find("prompt") == nullptr)) {
    fail(ErrorKind::kInvalidArgument, R"(the request needs either "messages" or "prompt")");
  }
  if (messages == nullptr) return language::plain_prompt(model.file(), request->string("prompt"));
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
}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

struct nopal_session {
  std::shared_ptr<Session> object;
};

nopal_status nopal_session_create(nopal_model* model, const char* options, nopal_session** session) {
  return create(session, [&] {
    require_empty(options, "the session's options");
    return std::make_shared<Session>(share(model));
  });
}

void nopal_session_cancel(nopal_session* session) {
  if (session != nullptr) ++session->object->cancellations;
}

nopal_status nopal_session_trim(nopal_session* session, const char* options) {
  return guard([&] {
    const auto self = share(session);
    const Exclusive exclusive(*self);
    self->session.trim(Request(options, "the options", {"drop_cache"})->boolean("drop_cache", false));
  });
}

void nopal_session_free(nopal_session* session) { delete session; }

nopal_status nopal_complete(nopal_session* session, const char* request, nopal_text_callback on_text, void* user,
                            nopal_result** result) {
  return respond(result, [&] {
    const Stopwatch time;
    const auto self = share(session);
    const Exclusive exclusive(*self);
    Call call(self->model->runtime(), self->cancellations);
    const Request fields(request, "the request",
                         {"messages", "prompt", "max_tokens", "temperature", "top_k", "top_p", "min_p",
                          "repetition_penalty", "seed", "stop", "draft"});
    const language::GenerationOptions options = read_options(fields);
    const language::Prompt prompt = read_prompt(fields, *self->model, options.max_tokens);
    if (prompt.dropped_messages > 0 && prompt.tokens.size() < self->model->context()) {
      call.warn(fmt::format("the chat has outgrown the context of {} tokens, so its oldest {} messages were dropped",
                            self->model->context(), prompt.dropped_messages));
    }

    const auto sink = [&](std::string_view text) {
      const bool stop = on_text != nullptr && !text.empty() && on_text(user, text.data(), text.size()) != 0;
      return !stop && !call.cancelled();
    };
    const language::Completion completion = self->session.generate(prompt.tokens, options, sink, call);
    Json description = describe(completion, time.seconds());
    description["recoveries"] = describe(self->model->placed().program().setbacks());
    description["dropped_messages"] = prompt.dropped_messages;
    description["seed"] = options.sampling.temperature > 0 ? Json(options.sampling.seed) : Json();
    return description;
  });
}
