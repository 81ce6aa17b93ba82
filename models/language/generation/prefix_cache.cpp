#include "models/language/generation/prefix_cache.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "models/language/generation/sequence.h"

namespace nopal::language {
namespace {

// A shorter prefix shares no whole page, and computing it is faster than waiting for another sequence's step.
constexpr std::size_t kMinSharedTokens = 64;

}  // namespace

PrefixCache::Entry::Entry(PrefixCache& cache, Sequence& sequence) : cache_(cache), sequence_(sequence) {
  const std::lock_guard lock(cache.mutex_);
  place_ = cache.entries_.insert(cache.entries_.end(), this);
}

PrefixCache::Entry::~Entry() {
  const std::lock_guard lock(cache_.mutex_);
  cache_.entries_.erase(place_);
}

void PrefixCache::Entry::begin_prompt(Tokens marks, Reporter& reporter) {
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    {
      const std::lock_guard lock(cache_.mutex_);
      const Entry* best = nullptr;
      std::size_t longest = sequence_.size() + kMinSharedTokens - 1, promised = 0;
      for (const Entry* other : cache_.entries_) {
        if (other == this) continue;
        const std::size_t common = std::ranges::mismatch(marks, other->marks_).in1 - marks.begin();
        if (other->is_reading_) promised = std::max(promised, common);
        const std::size_t read = std::min(common, other->sequence_.size());
        if (read <= longest) continue;
        best = other;
        longest = read;
      }
      if (promised <= longest) {
        if (best != nullptr) sequence_.share_prefix(best->sequence_, marks);
        marks_.assign(marks.begin(), marks.end());
        is_reading_ = true;
        return;
      }
    }
    reporter.progress("reading the prompt", 0, static_cast<double>(marks.size()));
  }
}

void PrefixCache::Entry::end_prompt() {
  const std::lock_guard lock(cache_.mutex_);
  is_reading_ = false;
}

}  // namespace nopal::language
