#include "host/safety/call_thread.h"

#include <algorithm>
#include <optional>

#include "host/execution/signals_blocked.h"
#include "support/error.h"
#include "support/reporter.h"

namespace nopal::host {
namespace {

constexpr std::chrono::milliseconds kPollInterval{50};
// A longer pause between two polls means that the process was suspended, which is not the plugin's fault.
constexpr double kMaxCountedPause = 0.25;
// After a cancel, the time that a call gets to end by itself.
constexpr double kGraceSeconds = 0.5;
constexpr double kPostedSeconds = 30;

// Whether the caller has been cancelled, and the grace has passed since that was first seen.
bool should_leave(std::optional<Stopwatch>& since_cancel) {
  const Reporter* reporter = CurrentReporter::get();
  if (!since_cancel && reporter != nullptr && reporter->cancelled()) since_cancel.emplace();
  return since_cancel && since_cancel->seconds() > kGraceSeconds;
}

void show_progress(std::string_view stage, float done) noexcept {
  try {
    if (Reporter* reporter = CurrentReporter::get()) reporter->progress(stage, done, 1);
  } catch (const std::exception&) {
    return;  // a cancel is handled by `should_leave`
  }
}

}  // namespace

CallThread::Turn::Turn(CallThread& thread) : thread_(thread) {
  Lock lock(thread.mutex_);
  for (std::optional<Stopwatch> since_cancel; thread.is_overdue_ || thread.is_taken_ || !thread.is_idle();) {
    if (thread.is_overdue_) throw Overdue{thread.allowed_seconds_};
    if (should_leave(since_cancel)) fail(ErrorKind::kCancelled, "cancelled");
    thread.wait_and_check_deadline(lock);
  }
  thread.is_taken_ = true;
}

CallThread::Turn::~Turn() {
  const std::lock_guard lock(thread_.mutex_);
  thread_.is_taken_ = false;
  thread_.changed_.notify_all();
}

void CallThread::Turn::call(std::function<void()> work, double seconds, std::string_view stage) const {
  Lock lock(thread_.mutex_);
  thread_.start();
  thread_.call_ = std::move(work);
  thread_.begin(seconds);
  thread_.changed_.notify_all();

  bool has_shown = false;
  for (std::optional<Stopwatch> since_cancel; thread_.is_working_;) {
    thread_.wait_and_check_deadline(lock);
    if (!thread_.is_working_) break;
    if (thread_.is_overdue_ || should_leave(since_cancel)) {
      thread_.is_abandoned_ = thread_.should_stop_call_ = true;
      if (thread_.is_overdue_) throw Overdue{seconds};
      fail(ErrorKind::kCancelled, "cancelled");
    }
    thread_.should_stop_call_ = since_cancel.has_value();
    if (stage.empty()) continue;
    const float done = std::min(thread_.done_, 0.99F);
    lock.unlock();
    show_progress(stage, done);
    has_shown = true;
    lock.lock();
  }
  lock.unlock();
  if (has_shown) show_progress(stage, 1);
}

CallThread::~CallThread() {
  if (const std::lock_guard lock(mutex_); thread_.joinable()) should_exit_ = true;
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

bool CallThread::report(float done) {
  const std::lock_guard lock(mutex_);
  if (done > done_) {
    done_ = std::min(done, 1.0F);
    spent_seconds_ = 0;
  }
  return !should_stop_call_;
}

void CallThread::unless_abandoned(const std::function<void()>& use) {
  const std::lock_guard lock(mutex_);
  if (!is_abandoned_) use();
}

bool CallThread::finish() noexcept {
  Lock lock(mutex_);
  while (!is_idle()) {
    if (is_abandoned_ || (is_overdue_ && is_working_)) return false;
    wait_and_check_deadline(lock);
  }
  return true;
}

void CallThread::start() {
  if (thread_.joinable()) return;
  const SignalsBlocked blocked;
  thread_ = std::thread([this] { serve(); });
}

void CallThread::serve() {
  for (Lock lock(mutex_);;) {
    changed_.wait(lock, [&] { return call_ || (!is_taken_ && !posted_.empty()) || should_exit_; });
    if (should_exit_) return;
    std::function<void()> work = std::exchange(call_, nullptr);
    if (!work) {
      work = std::move(posted_.front());
      posted_.pop_front();
      begin(kPostedSeconds);
    }
    lock.unlock();
    work();
    work = nullptr;
    lock.lock();
    is_working_ = is_abandoned_ = false;
    changed_.notify_all();
  }
}

void CallThread::begin(double seconds) {
  is_working_ = true;
  should_stop_call_ = false;
  done_ = 0;
  allowed_seconds_ = seconds;
  spent_seconds_ = 0;
  since_counted_ = {};
}

void CallThread::wait_and_check_deadline(Lock& lock) {
  changed_.wait_for(lock, kPollInterval);
  spent_seconds_ += std::min(std::exchange(since_counted_, {}).seconds(), kMaxCountedPause);
  if (is_working_ && spent_seconds_ > allowed_seconds_) is_overdue_ = true;
}

}  // namespace nopal::host
