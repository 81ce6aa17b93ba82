// Makes an accelerator's calls on a thread of their own, one at a time, so that the caller can abandon one that hangs.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include "support/stopwatch.h"

namespace nopal::host {

class CallThread {
 public:
  // Thrown at whoever waits for a call that has passed its deadline, and at all later callers.
  struct Overdue {
    double seconds;
  };

  // The sole use of the device. Making one waits for earlier calls, abandoned ones included.
  class Turn {
   public:
    explicit Turn(CallThread& thread);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

    // Runs `work` and waits for it. The wait ends early with Overdue, or with a kCancelled error if the current
    // reporter is cancelled and the work goes on regardless. So `work` must refer to nothing on the caller's stack.
    // Its progress is reported as `stage`, unless that is empty.
    void call(std::function<void()> work, double seconds, std::string_view stage = {}) const;

   private:
    CallThread& thread_;
  };

  CallThread() = default;
  CallThread(const CallThread&) = delete;
  CallThread& operator=(const CallThread&) = delete;
  // Only after `finish` has succeeded.
  ~CallThread();

  // Runs `work` after the present call and before the next turn, without waiting for it.
  template <class Work>
  void post(Work work) noexcept {
    const std::lock_guard lock(mutex_);
    try {
      start();
      posted_.emplace_back(std::move(work));
      changed_.notify_all();
    } catch (const std::exception&) {
      is_overdue_ = true;  // later calls may rely on this one
    }
  }

  // For the work: restarts its deadline. False if it should stop.
  bool report(float done);
  // For the work: runs `use`, which may refer to what the caller owns, unless the caller has left.
  void unless_abandoned(const std::function<void()>& use);

  bool is_overdue() const { return is_overdue_; }
  bool has_abandoned_call() const { return is_abandoned_; }
  // Waits for posted work. False if a call has not returned, and then nothing that it can reach may be destroyed.
  bool finish() noexcept;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void start();
  void serve();
  void begin(double seconds);
  void wait_and_check_deadline(Lock& lock);
  bool is_idle() const { return !is_working_ && posted_.empty(); }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> call_;
  std::deque<std::function<void()>> posted_;
  bool is_taken_ = false;
  bool is_working_ = false;
  bool should_stop_call_ = false;
  bool should_exit_ = false;
  std::atomic<bool> is_abandoned_ = false;
  std::atomic<bool> is_overdue_ = false;
  float done_ = 0;
  double allowed_seconds_ = 0;
  double spent_seconds_ = 0;
  Stopwatch since_counted_;
  std::thread thread_;
};

}  // namespace nopal::host
