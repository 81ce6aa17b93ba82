// The threads that the check's host lends.
#pragma once

#include <nopal/plugin.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace nopal::conformance {

// Each thread gets a fixed share of the indices, so every thread number is used, and a finding can be reproduced.
class Team {
 public:
  explicit Team(std::uint32_t size);
  ~Team();

  void parallel_for(std::uint32_t count, npl_task task, void* argument);

 private:
  struct Job {
    std::uint32_t count;
    npl_task task;
    void* argument;
  };

  void serve(std::uint32_t thread);
  void do_share(const Job& job, std::uint32_t thread) const;

  std::uint32_t size_;
  std::mutex caller_mutex_;
  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  Job job_{};
  std::uint64_t generation_ = 0;
  std::size_t busy_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace nopal::conformance
