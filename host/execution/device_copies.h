// The devices that keep their own copy of one sequence's state, which must hear when that goes stale.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "host/plugins/backend.h"

namespace nopal::host {

class DeviceCopies {
 public:
  DeviceCopies() = default;
  DeviceCopies(DeviceCopies&& other) noexcept { *this = std::move(other); }
  DeviceCopies& operator=(DeviceCopies&& other) noexcept {
    std::swap(sequence_, other.sequence_);
    std::swap(copies_, other.copies_);
    return *this;
  }
  ~DeviceCopies() { truncate(0); }

  std::uint64_t sequence() const { return sequence_; }

  // Call it before the backend runs a step that ends at `end`.
  void extend(const Backend& backend, std::uint32_t end) {
    if (!backend.keeps_sequences()) return;
    auto copy = std::ranges::find(copies_, &backend, &Copy::backend);
    if (copy == copies_.end()) copy = copies_.insert(copy, {&backend});
    copy->end = std::max(copy->end, end);
  }

  void truncate(std::uint32_t position) noexcept {
    for (Copy& copy : copies_) {
      if (copy.end > position) copy.backend->truncate(sequence_, copy.end = position);
    }
  }

 private:
  struct Copy {
    const Backend* backend;
    std::uint32_t end = 0;
  };

  static inline std::atomic<std::uint64_t> last_sequence = 0;
  std::uint64_t sequence_ = ++last_sequence;
  std::vector<Copy> copies_;
};

}  // namespace nopal::host
