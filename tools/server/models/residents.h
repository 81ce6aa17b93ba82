// The models that are open, within a budget of memory.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "support/stopwatch.h"
#include "tools/server/models/gate.h"
#include "tools/server/models/sessions.h"
#include "tools/server/models/shelf.h"

namespace nopal::server {

struct Resident {
  Resident(Listing listed, Owned<nopal_model> opened, std::size_t most_sessions)
      : listing(std::move(listed)), model(std::move(opened)), sessions(model.get(), most_sessions) {}

  const Listing listing;
  const Owned<nopal_model> model;
  SessionPool sessions;
  std::size_t users = 0;
  Stopwatch since_used;
  bool is_trimmed = false;
};

class Residents {
 public:
  struct Limits {
    std::uint64_t bytes;
    std::size_t sessions;  // of each model
    std::uint32_t context;
  };
  struct Release {
    void operator()(Resident* resident) const;
    Residents* residents;
  };
  // The model stays open for as long as this lives.
  using Lease = std::unique_ptr<Resident, Release>;

  Residents(nopal_runtime* runtime, Limits limits) : runtime_(runtime), limits_(limits) {}

  // To make room it closes the models that were used longest ago, and waits a while for those in use.
  Lease lease(const Listing& listing, const Reply& reply);
  void require_fit(const Listing& listing) const;
  std::uint32_t context_of(const Listing& listing) const { return std::min(listing.context, limits_.context); }

  // Drops the idle caches if the open files and this much private memory exceed the budget.
  void relieve(double private_bytes);
  // Gives back the scratch memory and mapped pages of models that have been idle. Call it now and then.
  void sweep();

  bool is_open(const Listing& listing) const;
  std::uint64_t open_bytes() const;

 private:
  bool make_room(std::uint64_t bytes);
  std::uint64_t file_bytes() const;
  Owned<nopal_model> open(const Listing& listing) const;

  nopal_runtime* runtime_;
  const Limits limits_;
  // Nobody passes a request that waits for room, or a busy model would never become idle.
  Gate turn_{1, INT32_MAX};
  mutable std::mutex mutex_;
  std::condition_variable released_;
  std::list<Resident> residents_;  // the most recently leased last
};

// Half of what the machine or its container has.
std::uint64_t default_memory_budget();

}  // namespace nopal::server
