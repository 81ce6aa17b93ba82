// Counts what the whole process allocates, plugins included.
#pragma once

#include <cstdint>
#include <optional>

namespace nopal::conformance {

struct HeapCounts {
  std::int64_t allocations;
  std::int64_t live_blocks;
};

// Nothing where the allocator cannot be wrapped: outside glibc, or under a sanitizer.
std::optional<HeapCounts> heap_counts();

}  // namespace nopal::conformance
