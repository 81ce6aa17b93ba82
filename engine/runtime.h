// What all of an app's models share, and the context of one call.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "engine/events.h"
#include "engine/settings.h"
#include "engine/weak_map.h"
#include "host/runtime.h"
#include "models/cact/reader.h"
#include "support/reporter.h"
#include "support/stopwatch.h"

namespace nopal::router {
class Router;
}  // namespace nopal::router

namespace nopal::engine {

class FollowedIndex;
class Index;
class Model;

// A count rather than a flag: it stops the calls that began before it changed, and never needs resetting.
using Cancellations = std::atomic<unsigned>;
static_assert(Cancellations::is_always_lock_free, "signal handlers cancel");

struct Runtime {
  Runtime(Settings chosen, EventChannel::Callback on_event);

  cact::Stamps stamps();
  // Where calibrations and the count of hand-offs are kept; empty if there is no home.
  Path router_folder() const { return home.empty() ? Path() : home / "router"; }

  EventChannel events;
  Cancellations cancellations{0};
  WeakMap<Index> indexes;  // those that the app has opened under a name
  WeakMap<FollowedIndex> followed_indexes;
  WeakMap<Model> shared_models;
  const Settings settings;
  const Path home;
  const host::Runtime host;
  const std::shared_ptr<router::Router> router;
};

// Reports one call's progress and warnings, and tells it when it has been cancelled.
class CallContext : public Reporter {
 public:
  explicit CallContext(Runtime& runtime) : CallContext(runtime, runtime.cancellations) {}
  CallContext(Runtime& runtime, const Cancellations& session);

  bool cancelled() const override {
    return runtime_.cancellations != runtime_at_start_ || session_ != session_at_start_;
  }
  void progress(std::string_view stage, double done, double total) override;
  void warn(std::string_view message) override;

  // Gets the warnings too, after the runtime's events have.
  std::function<void(std::string_view)> on_warning;

 private:
  Runtime& runtime_;
  const Cancellations& session_;
  unsigned runtime_at_start_;
  unsigned session_at_start_;
  std::string stage_;
  Stopwatch since_event_;
  CurrentReporter current_{*this};
};

}  // namespace nopal::engine
