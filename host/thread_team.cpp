#include "host/thread_team.h"

#include <sched.h>

#include <chrono>
#include <csignal>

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

bool claim(std::atomic<std::uint64_t>& tasks, bool from_front, std::uint32_t& index) {
  std::uint64_t seen = tasks.load(std::memory_order_relaxed);
  for (;;) {
    const auto begin = static_cast<std::uint32_t>(seen), end = static_cast<std::uint32_t>(seen >> 32);
    if (begin == end) return false;
    index = from_front ? begin : end - 1;
    const std::uint64_t rest = from_front ? seen + 1 : seen - (std::uint64_t{1} << 32);
    if (tasks.compare_exchange_weak(seen, rest, std::memory_order_acquire, std::memory_order_relaxed)) return true;
  }
}

}  // namespace

ThreadTeam::ThreadTeam(unsigned size) : members_(size) {}

ThreadTeam::~ThreadTeam() {
  stopping_ = true;
  ++job_;
  job_.notify_all();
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

  // A worker reads these only after claiming a task, and the job cannot end while it holds one.
  task_ = task;
  argument_ = argument;
  const std::uint32_t done_before = done_by_workers_.load(std::memory_order_relaxed);
  for (std::uint64_t i = 0; i < size(); ++i) {
    const auto edge = [&](std::uint64_t member) { return (count * member + size() - 1) / size(); };
    members_[i].tasks.store(edge(i) | edge(i + 1) << 32, std::memory_order_release);
  }
  ++job_;
  if (sleepers_ > 0) job_.notify_all();

  const std::uint32_t target = done_before + (count - work(0));
  while (!spin_until([&] { return done_by_workers_.load(std::memory_order_acquire) == target; })) sched_yield();
  busy_.store(false, std::memory_order_release);
}

// A worker that cannot start costs only speed: its share is stolen.
void ThreadTeam::start_workers() {
  workers_started_ = true;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  // Signals sent to the process belong to the app's own threads.
  sigset_t blocked, previous;
  sigemptyset(&blocked);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGALRM, SIGUSR1, SIGUSR2}) sigaddset(&blocked, signal);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  for (unsigned i = 1; i < size(); ++i) {
    const auto start = [](void* argument) -> void* {
      auto* member = static_cast<Member*>(argument);
      member->team->serve(static_cast<unsigned>(member - member->team->members_.data()));
      return nullptr;
    };
    members_[i].team = this;
    members_[i].started = pthread_create(&members_[i].thread, &attributes, start, &members_[i]) == 0;
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  pthread_attr_destroy(&attributes);
}

void ThreadTeam::serve(unsigned self) {
  for (;;) {
    const std::uint32_t job = job_;
    if (stopping_) return;
    if (const std::uint32_t done = work(self)) done_by_workers_.fetch_add(done, std::memory_order_release);

    const auto has_news = [&] { return job_.load(std::memory_order_relaxed) != job; };
    if (spin_until(has_news)) continue;
    const auto deadline = std::chrono::steady_clock::now() + kStayAwake;
    while (!spin_until(has_news) && std::chrono::steady_clock::now() < deadline) sched_yield();
    if (has_news()) continue;
    ++sleepers_;
    job_.wait(job);
    --sleepers_;
  }
}

std::uint32_t ThreadTeam::work(unsigned self) {
  std::uint32_t done = 0, index = 0;
  for (unsigned i = 0; i < size(); ++i) {
    for (; claim(members_[(self + i) % size()].tasks, i == 0, index); ++done) task_(argument_, index, self);
  }
  return done;
}

}  // namespace nopal::host
