// How a host waits for a device that another program is using.
#pragma once

#include <nopal/plugin.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace nopal::kit {

// Repeats `call` with exponential backoff while it returns NPL_BUSY, for about `seconds`. Returns its last status.
template <class Call>
npl_status repeat_while_busy(double seconds, Call call) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kMaxPause{100};
  const Clock::time_point start = Clock::now();
  for (std::chrono::milliseconds pause(1);; pause = std::min(2 * pause, kMaxPause)) {
    const npl_status status = call();
    if (status != NPL_BUSY || std::chrono::duration<double>(Clock::now() - start).count() > seconds) return status;
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace nopal::kit
