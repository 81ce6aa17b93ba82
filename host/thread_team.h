// The threads that the host lends to backends.
#pragma once

#include <nopal/plugin.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <vector>

namespace nopal::host {

// There is no barrier: a job ends when its tasks are done, whoever did them. So a worker that the system has
// descheduled delays nobody unless it holds a task, and a slow core simply does fewer.
class ThreadTeam {
 public:
  explicit ThreadTeam(unsigned size);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  unsigned size() const { return static_cast<unsigned>(members_.size()); }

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

  struct alignas(kCacheLine) Member {
    // Its share of the job, as begin | end << 32. It takes from the front, which keeps its reads sequential, and
    // others steal from the back.
    std::atomic<std::uint64_t> tasks{0};
    ThreadTeam* team = nullptr;
    pthread_t thread{};
    bool started = false;
  };

  void start_workers();
  void serve(unsigned self);
  std::uint32_t work(unsigned self);

  std::vector<Member> members_;
  alignas(kCacheLine) std::atomic<std::uint32_t> job_{0};
  npl_task task_ = nullptr;
  void* argument_ = nullptr;
  std::atomic<bool> stopping_{false};
  alignas(kCacheLine) std::atomic<std::uint32_t> done_by_workers_{0};
  alignas(kCacheLine) std::atomic<bool> busy_{false};
  std::atomic<std::uint32_t> sleepers_{0};
  bool workers_started_ = false;
};

}  // namespace nopal::host
