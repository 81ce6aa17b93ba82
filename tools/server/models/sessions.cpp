#include "tools/server/models/sessions.h"

#include <algorithm>

namespace nopal::server {
namespace {

// Conversations that differ only later than this are as good as each other.
constexpr std::size_t kLongestRemembered = 256 << 10;
// A shorter shared start is not worth a fresher cache.
constexpr std::size_t kWorthwhileBytes = 64;

std::size_t shared_start(std::string_view a, std::string_view b) { return std::ranges::mismatch(a, b).in1 - a.begin(); }

}  // namespace

SessionPool::Loan::Loan(SessionPool& pool, std::string text) : pool_(pool) {
  text.resize(std::min(text.size(), kLongestRemembered));
  text.shrink_to_fit();
  const std::lock_guard lock(pool_.mutex_);
  if (const auto chosen = pool_.choose(text); chosen != pool_.idle_.end()) {
    entry_.splice(entry_.end(), pool_.idle_, chosen);
  } else {
    entry_.push_back({own(nopal_session_free, nopal_session_create, pool_.model_, nullptr)});
  }
  entry_.front().text = std::move(text);
  ++pool_.lent_;
}

SessionPool::Loan::~Loan() {
  const std::lock_guard lock(pool_.mutex_);
  pool_.idle_.splice(pool_.idle_.end(), entry_);
  --pool_.lent_;
}

void SessionPool::trim() {
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : idle_) nopal_session_trim(entry.session.get(), nullptr);
}

void SessionPool::clear() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

// While there is room for a new session, none is taken that would lose more of its cache than it gave.
std::list<SessionPool::Entry>::iterator SessionPool::choose(std::string_view text) {
  const bool has_room = idle_.size() + lent_ < most_kept_;
  auto best = has_room ? idle_.end() : idle_.begin();
  std::size_t most_shared = 0;
  for (auto entry = idle_.begin(); entry != idle_.end(); ++entry) {
    const std::size_t shared = shared_start(text, entry->text);
    const bool is_worth_taking = 2 * shared > entry->text.size() || (!has_room && shared >= kWorthwhileBytes);
    if (shared <= most_shared || !is_worth_taking) continue;
    best = entry;
    most_shared = shared;
  }
  return best;
}

}  // namespace nopal::server
