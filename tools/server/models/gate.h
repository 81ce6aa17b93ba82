#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>

#include "tools/server/http/reply.h"

namespace nopal::server {

// Lets so many requests in at once, in the order that they came, and so many more wait.
class Gate {
 public:
  struct Leave {
    void operator()(Gate* gate) const;
  };
  using Pass = std::unique_ptr<Gate, Leave>;

  Gate(std::size_t most_inside, std::size_t most_waiting) : most_inside_(most_inside), most_waiting_(most_waiting) {}

  // Refuses if the queue is full, or once the client has gone.
  [[nodiscard]] Pass enter(const Reply& reply);
  std::size_t inside() const;
  std::size_t waiting() const;

 private:
  const std::size_t most_inside_;
  const std::size_t most_waiting_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t inside_ = 0;
  std::list<const Reply*> queue_;
};

}  // namespace nopal::server
