// What the checks of our declarations against the vendors' own headers share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nopal::npu {

template <class Ours, class Theirs>
constexpr bool same(Ours ours, Theirs theirs) {
  return static_cast<std::int64_t>(ours) == static_cast<std::int64_t>(theirs);
}

}  // namespace nopal::npu

#define SAME_PLACE(Ours, ours, Theirs, theirs) static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs))
