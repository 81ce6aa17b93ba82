#include "tools/server/models/runtime.h"

namespace nopal::server {
namespace {

thread_local const std::function<void(const Json&)>* this_threads_listener = nullptr;

void on_runtime_event(void* log, const char* text) {
  cli::Relay().attempt([&] {
    const Json event = parse_json(text, "an event");
    if (event["type"] == "warning") static_cast<cli::Console*>(log)->warn(event.value("message", ""));
    if (this_threads_listener != nullptr) (*this_threads_listener)(event);
  });
}

}  // namespace

Listener::Listener(std::function<void(const Json&)> hear) : hear_(std::move(hear)) { this_threads_listener = &hear_; }

Listener::~Listener() { this_threads_listener = nullptr; }

Owned<nopal_runtime> create_runtime(const Json& options, cli::Console& log) {
  return own(nopal_runtime_free, nopal_runtime_create, dump_json(options).c_str(), on_runtime_event, &log);
}

}  // namespace nopal::server
