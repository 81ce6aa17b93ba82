#include "tools/server/models/residents.h"

#include <unistd.h>

#include <fstream>

#include "tools/server/http/refusal.h"

namespace nopal::server {
namespace {

constexpr double kSecondsToWaitForRoom = 30, kSecondsBeforeTrimming = 60;

auto of_file(const Listing& listing) {
  return [&listing](const Resident& resident) { return resident.listing.path == listing.path; };
}

}  // namespace

void Residents::Release::operator()(Resident* resident) const {
  const std::lock_guard lock(residents->mutex_);
  --resident->users;
  resident->since_used = {};
  resident->is_trimmed = false;
  residents->released_.notify_all();
}

Residents::Lease Residents::lease(const Listing& listing, const Reply& reply) {
  require_fit(listing);
  const Gate::Pass turn = turn_.enter(reply);
  std::unique_lock lock(mutex_);
  if (const auto found = std::ranges::find_if(residents_, of_file(listing)); found != residents_.end()) {
    residents_.splice(residents_.end(), residents_, found);
  } else {
    for (const Stopwatch time; !make_room(listing.bytes); released_.wait_for(lock, kGlance)) {
      reply.stop_if_abandoned();
      if (time.seconds() > kSecondsToWaitForRoom) refuse(kBusy, "models in use leave no room for \"{}\"", listing.id);
    }
    residents_.emplace_back(listing, open(listing), limits_.sessions);
  }
  ++residents_.back().users;
  return {&residents_.back(), {this}};
}

void Residents::require_fit(const Listing& listing) const {
  if (listing.bytes <= limits_.bytes) return;
  refuse(kNoMemory, "\"{}\" takes {}, and the budget is {}; raise --memory", listing.id,
         cli::format_bytes(listing.bytes), cli::format_bytes(limits_.bytes));
}

void Residents::relieve(double private_bytes) {
  const std::lock_guard lock(mutex_);
  if (file_bytes() + private_bytes <= limits_.bytes) return;
  for (Resident& resident : residents_) resident.sessions.clear();
}

void Residents::sweep() {
  const std::lock_guard lock(mutex_);
  for (Resident& resident : residents_) {
    const bool is_idle = resident.users == 0 && resident.since_used.seconds() > kSecondsBeforeTrimming;
    if (is_idle && !std::exchange(resident.is_trimmed, true)) resident.sessions.trim();
  }
}

bool Residents::is_open(const Listing& listing) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(residents_, of_file(listing));
}

std::uint64_t Residents::open_bytes() const {
  const std::lock_guard lock(mutex_);
  return file_bytes();
}

bool Residents::make_room(std::uint64_t bytes) {
  while (file_bytes() + bytes > limits_.bytes) {
    const auto idle = std::ranges::find(residents_, 0U, &Resident::users);
    if (idle == residents_.end()) return false;
    residents_.erase(idle);
  }
  return true;
}

std::uint64_t Residents::file_bytes() const {
  std::uint64_t bytes = 0;
  for (const Resident& resident : residents_) bytes += resident.listing.bytes;
  return bytes;
}

Owned<nopal_model> Residents::open(const Listing& listing) const {
  const Json options = {{"context", listing.context > 0 ? Json(context_of(listing)) : Json()}};
  try {
    return own(nopal_model_free, nopal_model_open, runtime_, listing.path.c_str(), dump_json(options).c_str());
  } catch (const cli::CallFailed& failure) {
    refuse(kBroken, "cannot load \"{}\": {}", listing.id, failure.what());
  }
}

std::uint64_t default_memory_budget() {
  std::uint64_t bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  if (std::uint64_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) bytes = std::min(bytes, limit);
  return bytes / 2;
}

}  // namespace nopal::server
