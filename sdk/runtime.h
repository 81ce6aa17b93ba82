// What stands behind a nopal_runtime, and the link between one call and the app.
#pragma once

#include <nopal/nopal.h>

#include <atomic>
#include <memory>
#include <string>

#include "host/runtime.h"
#include "sdk/events.h"
#include "support/reporter.h"
#include "support/stopwatch.h"

namespace nopal::router {
class Router;
}

namespace nopal::sdk {

struct Settings;

// A count rather than a flag: it stops the calls that began before it changed, and never needs resetting.
using Cancellations = std::atomic<unsigned>;
static_assert(Cancellations::is_always_lock_free, "signal handlers cancel");

struct Runtime {
  Runtime(Settings settings, Path home, nopal_event_callback on_event, void* user);

  // Where files that have passed verification are remembered; empty if there is no home.
  Path stamps() const { return home.empty() ? Path() : home / "verified"; }
  // Where calibrations and the count of hand-offs are kept; likewise.
  Path router_folder() const { return home.empty() ? Path() : home / "router"; }

  Events events;
  Cancellations cancellations{0};
  const Path home;
  const host::Runtime host;
  const std::shared_ptr<router::Router> router;
};

// Lives as long as one call of the API.
class Call : public Reporter {
 public:
  explicit Call(Runtime& runtime) : Call(runtime, runtime.cancellations) {}
  Call(Runtime& runtime, const Cancellations& session);

  bool cancelled() const { return runtime_.cancellations != runtime_at_start_ || session_ != session_at_start_; }
  void progress(std::string_view stage, double done, double total) override;
  void warn(std::string_view message) override { runtime_.events.warn(message); }

 private:
  Runtime& runtime_;
  const Cancellations& session_;
  unsigned runtime_at_start_;
  unsigned session_at_start_;
  std::string stage_;
  Stopwatch since_event_;
};

}  // namespace nopal::sdk

struct nopal_runtime {
  std::shared_ptr<nopal::sdk::Runtime> object;
};
