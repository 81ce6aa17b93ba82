#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "tools/server/http/reply.h"

namespace nopal::server {

// Limits how many requests run at once. The others wait, first in, first out.
class AdmissionQueue {
 public:
  struct Release {
    void operator()(AdmissionQueue* queue) const;
  };
  using Slot = std::unique_ptr<AdmissionQueue, Release>;

  // `waiting_for_memory` counts the admitted requests that wait for memory. They do not count as running.
  AdmissionQueue(std::size_t max_running, std::size_t max_waiting, std::function<std::size_t()> waiting_for_memory)
      : max_running_(max_running), max_waiting_(max_waiting), waiting_for_memory_(std::move(waiting_for_memory)) {}

  // Refuses if the queue is full, or once the client has gone.
  [[nodiscard]] Slot enter(const Reply& reply);
  std::size_t running() const;
  std::size_t waiting() const;

 private:
  const std::size_t max_running_;
  const std::size_t max_waiting_;
  const std::function<std::size_t()> waiting_for_memory_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t running_ = 0;
  std::list<const Reply*> queue_;
};

}  // namespace nopal::server
