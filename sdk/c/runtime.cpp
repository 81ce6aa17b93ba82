// Runtimes, their events and their backends.
#include "hub/store.h"
#include "sdk/c/boundary.h"
#include "sdk/c/figures.h"
#include "sdk/c/handles.h"
#include "sdk/c/settings.h"
#include "sdk/c/transport.h"
#include "support/base64.h"

namespace nopal::sdk {
namespace {

Json describe_health(const host::Backend& backend, const host::Health& health) {
  const std::optional<host::Health::Failure> failure = health.last_failure(backend);
  return {{"runs", health.runs(backend)},
          {"failures", health.failures(backend)},
          {"last_failure", failure ? Json{{"time", utc_time(failure->time)}, {"reason", failure->reason}} : Json()},
          {"stalled_seconds", rounded(health.stalled_seconds(backend), 3)}};
}

Json describe(const host::Candidate& candidate) {
  const bool available = candidate.backend != nullptr;
  return {{"name", candidate.name},
          {"path", candidate.path.string()},
          {"abi", null_if_empty(candidate.abi)},
          {"available", available},
          {"reason", available ? Json() : Json(candidate.reason)},
          {"description", available ? Json(candidate.backend->device().description) : Json()}};
}

Json describe(const engine::RuntimeEvent& event) {
  if (const auto* warning = std::get_if<engine::Warning>(&event))
    return {{"type", "warning"}, {"message", warning->message}};
  if (const auto* relayed = std::get_if<engine::RelayedRequest>(&event)) {
    Json description = relayed->request ? describe_http_request(*relayed->request) : Json();
    description["type"] = relayed->request ? "cloud_request" : "cloud_request_end";
    description["id"] = relayed->id;
    if (relayed->request) description["body"] = to_base64(relayed->body);
    return description;
  }
  const auto& [stage, done, total] = std::get<engine::Progress>(event);
  return {{"type", "progress"}, {"stage", stage}, {"done", done}, {"total", total}};
}

}  // namespace
}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_runtime_create(const char* options, nopal_event_callback on_event, void* user,
                                  nopal_runtime** runtime) {
  return create(runtime, [&] {
    engine::EventChannel::Callback callback;
    if (on_event != nullptr) callback = [=](const auto& event) { on_event(user, dump_json(describe(event)).c_str()); };
    return std::make_shared<Runtime>(read_settings(options), callback);
  });
}

void nopal_runtime_cancel(nopal_runtime* runtime) {
  if (runtime != nullptr) ++runtime->object->cancellations;
}

nopal_status nopal_runtime_trim(nopal_runtime* runtime, const char* options) {
  return guard([&] {
    share(runtime)->host.memory().trim(Request(options, "the options", {"drop_cache"})->boolean("drop_cache", false));
  });
}

void nopal_runtime_free(nopal_runtime* runtime) {
  if (runtime != nullptr) runtime->object->events.disconnect();
  delete runtime;
}

nopal_status nopal_take_events(nopal_runtime* runtime, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(runtime);
    require_empty(request, "the request");
    Json events = Json::array();
    for (const engine::RuntimeEvent& event : self->events.take()) events.push_back(describe(event));
    return Json{{"events", events}};
  });
}

nopal_status nopal_backends(nopal_runtime* runtime, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(runtime);
    require_empty(request, "the request");
    Json backends = Json::array();
    for (const host::Candidate& candidate : self->host.candidates()) {
      backends.push_back(describe(candidate));
      if (candidate.backend) backends.back().update(describe_health(*candidate.backend, self->host.health()));
    }
    const host::Memory& memory = self->host.memory();
    return Json{{"backends", backends},
                {"threads", self->host.team().size()},
                {"memory",
                 {{"budget_bytes", memory.budget() > 0 ? Json(memory.budget()) : Json()},
                  {"used_bytes", memory.used()},
                  {"waiting", memory.waiting()}}}};
  });
}
