#include "tools/server/models/session_pool.h"

#include <algorithm>

namespace nopal::server {
namespace {

// Only this much of a conversation is compared.
constexpr std::size_t kMaxPrefixBytes = 256 << 10;
// For a shorter common prefix, the least recently used session is the better one to take.
constexpr std::size_t kMinSharedBytes = 64;

std::size_t common_prefix(std::string_view a, std::string_view b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

}  // namespace

SessionPool::Lease::Lease(SessionPool& pool, std::string text) : pool_(pool) {
  text.resize(std::min(text.size(), kMaxPrefixBytes));
  text.shrink_to_fit();
  const std::lock_guard lock(pool_.mutex_);
  if (const auto chosen = pool_.choose(text); chosen != pool_.idle_.end()) {
    entry_.splice(entry_.end(), pool_.idle_, chosen);
  } else {
    entry_.push_back({Session(pool_.model_)});
  }
  entry_.front().text = std::move(text);
  ++pool_.leased_;
}

SessionPool::Lease::~Lease() {
  const std::lock_guard lock(pool_.mutex_);
  pool_.idle_.splice(pool_.idle_.end(), entry_);
  --pool_.leased_;
}

void SessionPool::trim() {
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : idle_) entry.session.trim();
}

// While the pool can grow, a session is reused only if the request keeps more than half of its cache.
std::list<SessionPool::Entry>::iterator SessionPool::choose(std::string_view text) {
  const bool has_room = idle_.size() + leased_ < max_sessions_;
  auto best = has_room ? idle_.end() : idle_.begin();
  std::size_t longest = 0;
  for (auto entry = idle_.begin(); entry != idle_.end(); ++entry) {
    const std::size_t shared = common_prefix(text, entry->text);
    const bool is_worth_taking = 2 * shared > entry->text.size() || (!has_room && shared >= kMinSharedBytes);
    if (shared <= longest || !is_worth_taking) continue;
    best = entry;
    longest = shared;
  }
  return best;
}

}  // namespace nopal::server
