// Runtimes, their events and their backends.
#include "hub/store.h"
#include "sdk/c/boundary.h"
#include "sdk/c/handles.h"
#include "sdk/c/settings.h"

namespace nopal::sdk {
namespace {

Json describe(const host::Candidate& candidate) {
  const bool available = candidate.backend != nullptr;
  return {{"name", candidate.name},
          {"path", candidate.path.string()},
          {"abi", candidate.abi.empty() ? Json() : Json(candidate.abi)},
          {"available", available},
          {"reason", available ? Json() : Json(candidate.reason)},
          {"description", available ? Json(candidate.backend->device().description) : Json()}};
}

Json describe(const engine::RuntimeEvent& event) {
  if (const auto* warning = std::get_if<engine::Warning>(&event))
    return {{"type", "warning"}, {"message", warning->message}};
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
    const Request fields(options, "the runtime's options",
                         {"config", "threads", "backend", "plugin_dirs", "plugin_libraries", "probe", "retry_plugins",
                          "trace", "home", "router", "cores", "low_power"});
    const Path home = fields->string("home", hub::default_home().string());
    Settings settings = read_settings(fields, home);
    engine::EventChannel::Callback callback;
    if (on_event != nullptr) callback = [=](const auto& event) { on_event(user, dump_json(describe(event)).c_str()); };
    return std::make_shared<Runtime>(std::move(settings.host), std::move(settings.router), home, callback);
  });
}

void nopal_runtime_cancel(nopal_runtime* runtime) {
  if (runtime != nullptr) ++runtime->object->cancellations;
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
    for (const host::Candidate& candidate : self->host.candidates()) backends.push_back(describe(candidate));
    return Json{{"backends", backends}, {"threads", self->host.team().size()}};
  });
}
