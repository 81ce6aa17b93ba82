// Keeps a handle to one call at a time.
#pragma once

#include <atomic>

#include "support/error.h"

namespace nopal::sdk {

// Not a mutex: a second call may come from the first one's callback, on the same thread.
class Exclusive {
 public:
  explicit Exclusive(std::atomic<bool>& busy) : busy_(busy) {
    if (busy_.exchange(true))
      fail(ErrorKind::kBusy, "the handle is in another call; wait for it, or use one of your own");
  }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive() { busy_ = false; }

 private:
  std::atomic<bool>& busy_;
};

}  // namespace nopal::sdk
