#include "sdk/boundary.h"
#include "sdk/completion/local.h"
#include "sdk/exclusive.h"

namespace nopal::sdk {
namespace {

struct Session {
  explicit Session(std::shared_ptr<Model> shared) : model(std::move(shared)), local(*model) {}

  std::shared_ptr<Model> model;
  LocalAnswerer local;
  Cancellations cancellations{0};
  std::atomic<bool> busy{false};
};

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
    const Exclusive exclusive(self->busy);
    self->local.trim(Request(options, "the options", {"drop_cache"})->boolean("drop_cache", false));
  });
}

void nopal_session_free(nopal_session* session) { delete session; }

nopal_status nopal_complete(nopal_session* session, const char* request, nopal_text_callback on_text, void* user,
                            nopal_result** result) {
  return respond(result, [&] {
    const Stopwatch time;
    const auto self = share(session);
    const Exclusive exclusive(self->busy);
    Call call(self->model->runtime(), self->cancellations);
    const auto sink = [&](std::string_view text) {
      const bool stop = on_text != nullptr && !text.empty() && on_text(user, text.data(), text.size()) != 0;
      return !stop && !call.cancelled();
    };
    const Json fields = parse_json(request != nullptr ? request : "{}", "the request", ErrorKind::kInvalidArgument);
    return self->local.answer(fields, sink, nullptr, time, call);
  });
}
