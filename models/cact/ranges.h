// The values that calibration saw in a graph's tensors, as a file stores them. docs/format.md gives the layout.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "plugin-api/kit/ops.h"

namespace nopal::cact {

// A blob of each component.
constexpr const char* kRanges = "ranges";

struct Range {
  std::uint64_t key;
  float low;
  float high;
  float typical;
  std::uint32_t reserved = 0;
};
static_assert(sizeof(Range) == 24);

// Names a tensor by the nearest matrix or norm that it comes from, and the ops since. So a change elsewhere in the
// graph leaves its key alone, and a change on the way to it loses its range instead of finding a wrong one.
// `ops` must include those that lead to it.
std::uint64_t range_key(std::span<const kit::Op> ops, kit::Tensor tensor);

// `stored` holds ranges in the order of their keys. One that makes no sense counts as absent.
std::optional<Range> find_range(std::span<const std::byte> stored, std::uint64_t key);

}  // namespace nopal::cact
