#include "plugin-api/kit/arena.h"

#include <algorithm>

#include "plugin-api/kit/layout.h"

namespace nopal::kit {

std::size_t ArenaPlan::place(std::size_t bytes, std::size_t first, std::size_t last) {
  bytes = round_up(bytes, kLineBytes);
  std::erase_if(live_, [&](const Buffer& buffer) { return buffer.last < first; });
  std::size_t offset = 0;
  auto next = live_.begin();
  for (; next != live_.end() && next->offset < offset + bytes; ++next) offset = next->end;
  live_.insert(next, {offset, offset + bytes, last});
  size_ = std::max(size_, offset + bytes);
  return offset;
}

}  // namespace nopal::kit
