#include "host/execution/thread_team.h"

#include <sched.h>

#include <chrono>

#include "host/execution/signals_blocked.h"

namespace nopal::host {
namespace {

// The default of 8 MB a thread would count against a cap on private memory.
constexpr std::size_t kStackBytes = std::size_t{512} << 10;
// Longer than the pause between two decode steps, so that a stream of tokens never pays for a wake-up.
constexpr std::chrono::microseconds kStayAwake{500};
constexpr int kSpinsBeforeYield = 512;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

template <class Condition>
bool spin_until(Condition condition) {
  for (int spin = 0; spin < kSpinsBeforeYield; ++spin) {
    if (condition()) return true;
    relax();
  }
  return false;
}

struct Range {
  std::uint32_t begin;
  std::uint32_t end;

  static Range of(std::uint64_t word) {
    return {static_cast<std::uint32_t>(word), static_cast<std::uint32_t>(word >> 32)};
  }
  std::uint64_t word() const { return begin | std::uint64_t{end} << 32; }
  std::uint32_t size() const { return end - begin; }
  // Claims a quarter of the remaining tasks. That keeps atomic operations few, and leaves work to steal if this core is
  // slow.
  std::uint32_t chunk_size() const { return (size() + 3) / 4; }
};

Range claim(std::atomic<std::uint64_t>& tasks, bool from_front) {
  std::uint64_t seen = tasks.load(std::memory_order_relaxed);
  for (;;) {
    const Range all = Range::of(seen);
    if (all.size() == 0) return all;
    const std::uint32_t cut = from_front ? all.begin + all.chunk_size() : all.end - all.chunk_size();
    const Range front{all.begin, cut}, back{cut, all.end};
    if (tasks.compare_exchange_weak(seen, (from_front ? back : front).word(), std::memory_order_acquire,
                                    std::memory_order_relaxed)) {
      return from_front ? front : back;
    }
  }
}

}  // namespace

ThreadTeam::ThreadTeam(Threads threads, bool low_power)
    : members_(threads.count), cores_(std::move(threads.cores)), low_power_(low_power) {}

ThreadTeam::~ThreadTeam() {
  stopping_ = true;
  ++wakeups_;
  wakeups_.notify_all();
  for (const Member& member : members_) {
    if (member.started) pthread_join(member.thread, nullptr);
  }
}

void ThreadTeam::run(std::uint32_t count, npl_task task, void* argument) {
  if (count <= 1 || size() == 1 || busy_.exchange(true, std::memory_order_acquire)) {
    for (std::uint32_t index = 0; index < count; ++index) task(argument, index, 0);
    return;
  }
  if (!workers_started_) start_workers();

  const auto share = [&](std::uint64_t member) {
    const auto edge = [&](std::uint64_t i) { return static_cast<std::uint32_t>((count * i + size() - 1) / size()); };
    return Range{edge(member), edge(member + 1)};
  };
  // The caller's first tasks are reserved for it, so it can start while the other cores receive these stores.
  const std::uint32_t first_chunk = share(0).chunk_size();
  for (unsigned i = size(); i-- > 0;) {
    const Range range = i == 0 ? Range{first_chunk, share(0).end} : share(i);
    if (range.size() == 0) continue;
    members_[i].task = task;
    members_[i].argument = argument;
    members_[i].tasks.store(range.word(), std::memory_order_release);
  }
  // A worker that falls asleep just now misses this job, and its share is stolen.
  if (sleepers_.load(std::memory_order_relaxed) > 0) {
    ++wakeups_;
    wakeups_.notify_all();
  }

  for (std::uint32_t index = 0; index < first_chunk; ++index) task(argument, index, 0);
  given_to_workers_ += count - first_chunk;
  for (unsigned owner = 0; owner < size(); ++owner) given_to_workers_ -= drain(0, owner);
  await_workers();
  busy_.store(false, std::memory_order_release);
}

void ThreadTeam::await_workers() {
  const auto is_done = [&] { return done_by_workers() == given_to_workers_; };
  if (low_power_) {
    for (std::uint32_t seen = reports_; !is_done(); seen = reports_) reports_.wait(seen);
  } else {
    while (!spin_until(is_done)) sched_yield();
  }
}

// A worker that cannot start costs only speed: its share is stolen.
void ThreadTeam::start_workers() {
  workers_started_ = true;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  const SignalsBlocked blocked;
  for (unsigned i = 1; i < size(); ++i) {
    const auto start = [](void* argument) -> void* {
      auto* member = static_cast<Member*>(argument);
      member->team->serve(static_cast<unsigned>(member - member->team->members_.data()));
      return nullptr;
    };
    members_[i].team = this;
    members_[i].started = pthread_create(&members_[i].thread, &attributes, start, &members_[i]) == 0;
  }
  pthread_attr_destroy(&attributes);
}

void ThreadTeam::serve(unsigned self) {
  Member& member = members_[self];
  move_to_cores(cores_);
  std::uint32_t total = 0;
  while (!stopping_) {
    for (unsigned i = 0; i < size(); ++i) {
      if (const std::uint32_t done = drain(self, (self + i) % size()))
        member.done.store(total += done, std::memory_order_release);
    }
    if (low_power_) {
      ++reports_;
      reports_.notify_one();
    }
    await_job(member);
  }
}

void ThreadTeam::await_job(const Member& member) {
  const auto should_wake = [&] {
    return Range::of(member.tasks.load(std::memory_order_relaxed)).size() > 0 || stopping_;
  };
  if (!low_power_) {
    if (spin_until(should_wake)) return;
    const auto deadline = std::chrono::steady_clock::now() + kStayAwake;
    while (std::chrono::steady_clock::now() < deadline) {
      sched_yield();
      if (spin_until(should_wake)) return;
    }
  }
  ++sleepers_;
  const std::uint32_t wakeups = wakeups_;
  if (!should_wake()) wakeups_.wait(wakeups);
  --sleepers_;
}

std::uint32_t ThreadTeam::drain(unsigned self, unsigned owner) {
  Member& member = members_[owner];
  for (std::uint32_t done = 0;;) {
    const Range range = claim(member.tasks, owner == self);
    if (range.size() == 0) return done;
    const npl_task task = member.task;
    void* argument = member.argument;
    for (std::uint32_t index = range.begin; index < range.end; ++index) task(argument, index, self);
    done += range.size();
  }
}

std::uint32_t ThreadTeam::done_by_workers() const {
  std::uint32_t total = 0;
  for (unsigned i = 1; i < size(); ++i) total += members_[i].done.load(std::memory_order_acquire);
  return total;
}

}  // namespace nopal::host
