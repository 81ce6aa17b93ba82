#include "plugin-api/conformance/team.h"

namespace nopal::conformance {

Team::Team(std::uint32_t size) : size_(size) {
  for (std::uint32_t thread = 1; thread < size; ++thread) workers_.emplace_back([this, thread] { serve(thread); });
}

Team::~Team() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  started_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void Team::parallel_for(std::uint32_t count, npl_task task, void* argument) {
  const Job job{count, task, argument};
  const std::unique_lock caller(caller_mutex_, std::try_to_lock);
  if (count <= 1 || !caller.owns_lock()) {
    for (std::uint32_t thread = 0; thread < size_; ++thread) do_share(job, thread);
    return;
  }
  std::unique_lock lock(mutex_);
  job_ = job;
  busy_ = workers_.size();
  ++generation_;
  lock.unlock();
  started_.notify_all();
  do_share(job, 0);
  lock.lock();
  finished_.wait(lock, [&] { return busy_ == 0; });
}

void Team::serve(std::uint32_t thread) {
  std::unique_lock lock(mutex_);
  for (std::uint64_t done = 0;; ++done) {
    started_.wait(lock, [&] { return stopping_ || generation_ != done; });
    if (stopping_) return;
    lock.unlock();
    do_share(job_, thread);
    lock.lock();
    if (--busy_ == 0) finished_.notify_one();
  }
}

void Team::do_share(const Job& job, std::uint32_t thread) const {
  const auto boundary = [&](std::uint64_t t) { return static_cast<std::uint32_t>(job.count * t / size_); };
  for (std::uint32_t i = boundary(thread); i < boundary(thread + 1); ++i) job.task(job.argument, i, thread);
}

}  // namespace nopal::conformance
