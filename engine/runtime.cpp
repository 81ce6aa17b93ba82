#include "engine/runtime.h"

#include "router/router.h"
#include "support/error.h"
#include "support/json.h"

namespace nopal::engine {
namespace {

constexpr double kSecondsBetweenEvents = 0.05;

}  // namespace

Runtime::Runtime(Settings chosen, EventChannel::Callback on_event)
    : events(std::move(on_event)),
      settings(std::move(chosen)),
      home(settings.home),
      host(settings.host,
           [this](std::string_view message) {
             // Only the host's warnings are logged, because the others may quote a request.
             settings.log.write(Log::kWarning, "warning", {{"message", message}});
             events.warn(message);
           }),
      router(std::make_shared<router::Router>(settings.router, router_folder())) {
  const Path& log = settings.log.file;
  if (!log.empty() && settings.log.level != Log::kOff && !append_line(log, "")) {
    events.warn(fmt::format("cannot write the log {}: {}", log.string(), std::generic_category().message(errno)));
  }
}

cact::Stamps Runtime::stamps() {
  if (home.empty()) return {};
  return {home / "verified", [this](std::string_view message) {
            // A prepared home is meant to be read-only.
            if (!path_exists(home / "prepared")) events.warn(message);
          }};
}

CallContext::CallContext(Runtime& runtime, const Cancellations& session)
    : runtime_(runtime), session_(session), runtime_at_start_(runtime.cancellations), session_at_start_(session) {}

void CallContext::warn(std::string_view message) {
  runtime_.events.warn(message);
  if (on_warning) on_warning(message);
}

void CallContext::progress(std::string_view stage, double done, double total) {
  if (stage != stage_ || done >= total || since_event_.seconds() >= kSecondsBetweenEvents) {
    stage_ = stage;
    since_event_ = {};
    runtime_.events.send(Progress{stage_, done, total});
  }
  if (cancelled()) fail(ErrorKind::kCancelled, "cancelled");
}

}  // namespace nopal::engine
