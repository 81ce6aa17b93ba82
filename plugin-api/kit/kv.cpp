#include "plugin-api/kit/kv.h"

#include <algorithm>
#include <cmath>

#include "plugin-api/kit/half.h"
#include "plugin-api/kit/layout.h"

namespace nopal::kit {
namespace {

std::size_t key_index(std::size_t slot, std::size_t d) { return (d / 4 * kPagePositions + slot) * 4 + d % 4; }
std::size_t value_index(std::size_t slot, std::size_t d, std::size_t width) {
  return (slot / 4 * width + d) * 4 + slot % 4;
}

float scale_of(const float* row, std::size_t width) {
  float largest = 0;
  for (std::size_t d = 0; d < width; ++d) largest = std::max(largest, std::abs(row[d]));
  return largest / 127;
}

std::int8_t to_int8(float value, float scale) {
  return static_cast<std::int8_t>(scale == 0 ? 0 : std::lrint(value / scale));
}

}  // namespace

void write_kv(const npl_state& state, const npl_state_memory& memory, std::size_t head, std::size_t position,
              const float* key, const float* value) {
  const std::size_t slot = position % kPagePositions, width = state.width;
  if (state.type == NPL_F16) {
    const HalfBlock block(head_block(state, memory, head, position), width);
    std::transform(key, key + width, block.keys + slot * width, to_half);
    std::transform(value, value + width, block.values + slot * width, to_half);
    return;
  }
  const Int8Block block(head_block(state, memory, head, position), width);
  block.key_scales[slot] = scale_of(key, width);
  block.value_scales[slot] = scale_of(value, width);
  for (std::size_t d = 0; d < width; ++d) {
    block.keys[key_index(slot, d)] = to_int8(key[d], block.key_scales[slot]);
    block.values[value_index(slot, d, width)] = to_int8(value[d], block.value_scales[slot]);
  }
}

void read_kv(const npl_state& state, const npl_state_memory& memory, std::size_t head, std::size_t position, float* key,
             float* value) {
  const std::size_t slot = position % kPagePositions, width = state.width;
  if (state.type == NPL_F16) {
    const HalfBlock block(head_block(state, memory, head, position), width);
    std::transform(block.keys + slot * width, block.keys + (slot + 1) * width, key, from_half);
    std::transform(block.values + slot * width, block.values + (slot + 1) * width, value, from_half);
    return;
  }
  const Int8Block block(head_block(state, memory, head, position), width);
  for (std::size_t d = 0; d < width; ++d) {
    key[d] = block.key_scales[slot] * block.keys[key_index(slot, d)];
    value[d] = block.value_scales[slot] * block.values[value_index(slot, d, width)];
  }
}

}  // namespace nopal::kit
