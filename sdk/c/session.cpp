// Sessions and completions.
#include "engine/chat/session.h"

#include <nopal/speech.h>

#include "sdk/c/boundary.h"
#include "sdk/c/chat_request.h"
#include "sdk/c/chat_result.h"
#include "sdk/c/exclusive.h"
#include "sdk/c/handles.h"
#include "sdk/c/request_log.h"
#include "sdk/c/transcript.h"

namespace nopal::sdk {

struct Session : engine::ChatSession {
  using ChatSession::ChatSession;

  std::atomic<bool> busy{false};
};

}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

struct nopal_session {
  std::shared_ptr<Session> object;
};

namespace {

nopal_status complete(nopal_session* session, const char* request, const engine::ChatListener& listener,
                      nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(session);
    const Exclusive exclusive(self->busy);
    return logged(self->model(), "completion",
                  [&] { return describe(self->complete(read_chat_request(request), listener)); });
  });
}

}  // namespace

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
    const Exclusive exclusive(self->busy);
    self->trim(Request(options, "the options", {"drop_cache"})->boolean("drop_cache", false));
  });
}

nopal_status nopal_session_save(nopal_session* session, const char* path) {
  return guard([&] {
    const auto self = share(session);
    const Exclusive exclusive(self->busy);
    self->save(required(path, "the path"));
  });
}

nopal_status nopal_session_restore(nopal_session* session, const char* path) {
  return guard([&] {
    const auto self = share(session);
    const Exclusive exclusive(self->busy);
    self->restore(required(path, "the path"));
  });
}

void nopal_session_free(nopal_session* session) { delete session; }

nopal_status nopal_complete(nopal_session* session, const char* request, nopal_text_callback on_text, void* user,
                            nopal_result** result) {
  bool has_text = false;
  const auto pass_text = [&](const engine::ChatEvent& event) {
    const auto* delta = std::get_if<engine::TextDelta>(&event);
    if (delta == nullptr && !(has_text && std::holds_alternative<engine::Retraction>(event))) return true;
    has_text = delta != nullptr;
    return (has_text ? on_text(user, delta->text.data(), delta->text.size()) : on_text(user, "", 0)) == 0;
  };
  return complete(session, request, on_text != nullptr ? engine::ChatListener(std::cref(pass_text)) : nullptr, result);
}

nopal_status nopal_complete_events(nopal_session* session, const char* request, nopal_completion_callback on_event,
                                   void* user, nopal_result** result) {
  const auto pass_event = [&](const engine::ChatEvent& event) {
    return on_event(user, dump_json(describe_event(event)).c_str()) == 0;
  };
  return complete(session, request, on_event != nullptr ? engine::ChatListener(std::cref(pass_event)) : nullptr,
                  result);
}

nopal_status nopal_make_notes(nopal_session* session, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(session);
    const Exclusive exclusive(self->busy);
    const engine::NotesRequest wanted = read_notes_request(request);
    return describe_notes(engine::make_notes(*self, wanted), wanted.summary_only);
  });
}

nopal_status nopal_describe_completion(const char* request, nopal_result** result) {
  return respond(result, [&] {
    require_empty(request, "the request");
    Json failure = describe(engine::ChatResult());
    failure["success"] = false;
    for (const char* key : {"finish_reason", "ram_usage_mb", "ram_private_mb"}) failure[key] = nullptr;
    return Json{{"options", describe_chat_options()}, {"empty_result", failure}};
  });
}
