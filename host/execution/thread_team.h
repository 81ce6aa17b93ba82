// The threads that the host lends to backends.
#pragma once

#include <nopal/plugin.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "host/execution/cores.h"

namespace nopal::host {

// A work-stealing thread pool without a barrier: a job ends when its tasks are done, whichever threads did them. A
// descheduled worker delays the job only if it holds a task, and a slow core simply does fewer tasks.
class ThreadTeam {
 public:
  explicit ThreadTeam(unsigned size) : ThreadTeam({size, {}}, false) {}
  // With `low_power`, a thread that has nothing to do sleeps at once, where it would otherwise spin.
  ThreadTeam(Threads threads, bool low_power);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  unsigned size() const { return static_cast<unsigned>(members_.size()); }
  Threads threads() const { return {size(), cores_}; }

  // The caller is thread 0. While the team is busy with another caller's job, it works alone. Tasks must not throw.
  void run(std::uint32_t count, npl_task task, void* argument);

  template <class Work>
  void for_each(std::size_t count, Work work) {
    const npl_task task = [](void* argument, std::uint32_t index, std::uint32_t thread) {
      (*static_cast<Work*>(argument))(index, thread);
    };
    run(static_cast<std::uint32_t>(count), task, &work);
  }

 private:
  static constexpr std::size_t kCacheLine = 128;

  // A cache line can take a third of a microsecond to pass between cores, and a decode step has 150 jobs. So all
  // that a thread needs for a job, and all that it reports, lies in one line.
  struct alignas(kCacheLine) Member {
    // Its share of the job, as begin | end << 32. It takes from the front, which keeps its reads sequential, and
    // others steal from the back.
    std::atomic<std::uint64_t> tasks{0};
    // Read only by a thread that holds one of those tasks, so the job cannot end meanwhile.
    npl_task task = nullptr;
    void* argument = nullptr;
    std::atomic<std::uint32_t> done{0};  // tasks that this worker has ever finished
    ThreadTeam* team = nullptr;
    pthread_t thread{};
    bool started = false;
  };

  void start_workers();
  void serve(unsigned self);
  void await_job(const Member& member);
  void await_workers();
  std::uint32_t drain(unsigned self, unsigned owner);
  std::uint32_t done_by_workers() const;

  std::vector<Member> members_;
  Cores cores_;
  bool low_power_;
  std::atomic<std::uint32_t> reports_{0};  // with low power, a worker raises it to wake the caller
  std::atomic<bool> stopping_{false};
  std::atomic<std::uint32_t> sleepers_{0};
  std::atomic<std::uint32_t> wakeups_{0};
  alignas(kCacheLine) std::atomic<bool> busy_{false};
  std::uint32_t given_to_workers_ = 0;
  bool workers_started_ = false;
};

}  // namespace nopal::host
