// When a backend whose run has failed is tried again.
#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>

#include "support/stopwatch.h"

namespace nopal::host {

// A single failure pauses it only for the executor that met it. From the second in a row it pauses for all, and each
// pause is twice as long as the last. Any thread may use it.
class Backoff {
 public:
  bool is_paused_for(const void* executor) const {
    const unsigned failures = failures_;
    return failures > 0 && (failures > 1 || executor == last_executor_) && clock_.seconds() < until_;
  }

  void fail(const void* executor) {
    last_executor_ = executor;
    until_ = clock_.seconds() +
             std::min(std::ldexp(kFirstSeconds, static_cast<int>(std::min(failures_++, 30U))), kMaxSeconds);
  }

  void succeed() {
    if (failures_ > 0) failures_ = 0;  // a needless write would move the cache line between threads
  }

  // Ends the pause that is this executor's alone.
  void resume_for(const void* executor) { last_executor_.compare_exchange_strong(executor, nullptr); }

 private:
  static constexpr double kFirstSeconds = 1, kMaxSeconds = 300;

  Stopwatch clock_;
  std::atomic<unsigned> failures_ = 0;
  std::atomic<const void*> last_executor_ = nullptr;
  std::atomic<double> until_ = 0;
};

}  // namespace nopal::host
