#include "host/execution/memory.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include "support/error.h"
#include "support/stopwatch.h"

namespace nopal::host {
namespace {

constexpr double kSecondsToWaitForMemory = 30;

double megabytes(std::uint64_t bytes) { return static_cast<double>(bytes) / 1e6; }

}  // namespace

Memory::Holder::Holder(Memory& memory, std::function<void(bool)> trim, std::function<std::uint64_t()> idle_bytes)
    : memory_(memory), trim_(std::move(trim)), idle_bytes_(std::move(idle_bytes)) {
  const std::lock_guard lock(memory.mutex_);
  place_ = memory.holders_.insert(memory.holders_.end(), this);
}

Memory::Holder::~Holder() {
  const std::lock_guard lock(memory_.mutex_);
  memory_.holders_.erase(place_);
}

std::optional<Memory::Charge> Memory::try_admit(std::uint64_t bytes) {
  if (budget_ == 0 || bytes == 0) return Charge(*this, bytes);
  const std::lock_guard lock(mutex_);
  if (!make_room(bytes)) return {};
  return Charge(*this, bytes);
}

void Memory::wait_for_room(std::uint64_t needed, const std::function<bool()>& attempt, Reporter& reporter) {
  if (budget_ > 0 && baseline_.bytes() + needed > budget_) {
    fail(ErrorKind::kOutOfMemory,
         "this needs {:.0f} MB, but the memory budget is {:.0f} MB; raise memory_mb or --memory",
         megabytes(baseline_.bytes() + needed), megabytes(budget_));
  }
  if (attempt()) return;
  ++waiting_;
  const std::unique_ptr<Memory, void (*)(Memory*)> is_waiting(this, [](Memory* self) { --self->waiting_; });
  for (const Stopwatch time; time.seconds() < kSecondsToWaitForMemory;) {
    reporter.progress("waiting for memory", 0, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (attempt()) return;
  }
  fail(ErrorKind::kBusy, "other requests leave no room in the memory budget of {:.0f} MB; try again later",
       megabytes(budget_));
}

// Nothing is trimmed unless that frees enough, or a waiting request would keep wiping the others' caches.
bool Memory::make_room(std::uint64_t bytes) {
  const auto fits = [&](std::uint64_t freed) { return used_ + bytes <= budget_ + freed; };
  if (fits(0)) return true;
  std::vector<std::pair<std::uint64_t, Holder*>> idle;
  std::uint64_t idle_bytes = 0;
  for (Holder* holder : holders_) {
    const std::uint64_t own = holder->idle_bytes_ ? holder->idle_bytes_() : 0;
    if (own > 0) idle.emplace_back(holder->last_use_, holder);
    idle_bytes += own;
  }
  if (!fits(idle_bytes)) return false;
  std::ranges::sort(idle);
  for (const auto& [last_use, holder] : idle) {
    holder->trim_(true);
    if (fits(0)) return true;
  }
  return false;
}

void Memory::trim(bool drop_caches) {
  const std::lock_guard lock(mutex_);
  for (const Holder* holder : holders_) holder->trim_(drop_caches);
}

}  // namespace nopal::host
