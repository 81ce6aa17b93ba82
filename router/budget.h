#pragma once

#include <cstdint>
#include <mutex>

#include "support/file.h"

namespace nopal::router {

// Counts the hand-offs of the day, in UTC. Every process that names the same file shares the count.
class Budget {
 public:
  // With an empty path, the count lasts as long as this object.
  explicit Budget(Path file) : file_(std::move(file)) {}

  // Adds `count` unless the day's total has reached `limit`, and returns whether it had room.
  bool spend(std::int64_t count, std::int64_t limit);

 private:
  struct Record {
    std::int64_t version = 1;
    std::int64_t day = 0;
    std::int64_t spent = 0;
  };

  File lock_and_read();

  Path file_;
  std::mutex mutex_;
  Record record_;
};

}  // namespace nopal::router
