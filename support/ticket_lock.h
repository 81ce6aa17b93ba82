#pragma once

#include <atomic>
#include <cstdint>

namespace nopal {

// A first-come, first-served mutex. With std::mutex, a thread that locks again at once keeps the others out for as long
// as it likes. The holder itself may call `try_lock`, as a callback might, and gets false.
class TicketLock {
 public:
  void lock() {
    const std::uint32_t ticket = next_++;
    for (std::uint32_t serving = serving_; serving != ticket; serving = serving_) serving_.wait(serving);
  }
  bool try_lock() {
    std::uint32_t ticket = serving_;
    return next_.compare_exchange_strong(ticket, ticket + 1);
  }
  void unlock() {
    if (++serving_ != next_) serving_.notify_all();
  }

 private:
  std::atomic<std::uint32_t> next_ = 0;
  std::atomic<std::uint32_t> serving_ = 0;
};

}  // namespace nopal
