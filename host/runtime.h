// The backends of this process, and the threads and caches that they share.
#pragma once

#include <memory>
#include <shared_mutex>
#include <span>
#include <string>
#include <vector>

#include "host/config/settings.h"
#include "host/execution/memory.h"
#include "host/execution/thread_team.h"
#include "host/execution/trace.h"
#include "host/placement/measurements.h"
#include "host/plugins/cache.h"
#include "host/plugins/discovery.h"
#include "host/safety/health.h"

namespace nopal::host {

class Runtime {
 public:
  Runtime(Settings settings, Warn warn);
  // The same backends, for a model that has pins of its own. These come after the settings' pins, so they win.
  // With a `writer`, its programs are compiled afresh, into that.
  Runtime(const Runtime& base, std::span<const Pin> pins, std::shared_ptr<ArtifactWriter> writer = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  const Settings& settings() const { return shared_->settings; }
  // Each names one backend. A pin with a list, of which none is here, is left out.
  const std::vector<Pin>& pins() const { return pins_; }
  ThreadTeam& team() const { return shared_->team; }
  Trace& trace() const { return shared_->trace; }
  Memory& memory() const { return shared_->memory; }
  Health& health() const { return *shared_->health; }
  // How plugins behaved when they were tried, and how fast they were.
  const Cache& verdicts() const { return shared_->verdicts; }
  Measurements& measurements() const { return shared_->measurements; }
  const std::shared_ptr<ArtifactWriter>& artifact_writer() const { return artifact_writer_; }
  void warn(std::string_view message) const { shared_->warn(message); }

  const std::vector<Candidate>& candidates() const { return shared_->candidates; }
  // The usable ones, those that the settings prefer first.
  const std::vector<const Backend*>& backends() const { return shared_->backends; }
  // Null if none of that name is usable.
  const Backend* find(std::string_view name) const;
  // Why `find` gave null, as a clause.
  std::string explain_absence(std::string_view name) const;

 private:
  struct Shared {
    Shared(Settings chosen, Warn on_warning);

    // Leaves it in place, and silent, if a plugin's call has not returned.
    static void destroy(Shared* shared);

    Settings settings;
    std::shared_mutex warning;
    bool is_silent = false;
    Warn warn;
    ThreadTeam team;
    Trace trace;
    Memory memory;
    Cache verdicts;
    Measurements measurements;
    Cache compiled;
    std::vector<std::unique_ptr<Artifact>> artifacts;
    std::vector<Candidate> candidates;
    std::vector<const Backend*> backends;
    std::unique_ptr<Health> health;
  };

  std::vector<std::string_view> names() const;
  void check_names() const;
  void check_artifacts() const;
  void add_pins(std::span<const Pin> pins);

  std::shared_ptr<Shared> shared_;
  std::vector<Pin> pins_;
  std::shared_ptr<ArtifactWriter> artifact_writer_;
};

}  // namespace nopal::host
