#include "backends/npu/staging.h"

#include <algorithm>
#include <cmath>

#include "plugin-api/kit/kv.h"
#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/ops.h"
#include "plugin-api/kit/weights.h"

namespace nopal::npu {
namespace {

// Finite, since not every NPU has an infinity, and with room for a score to be added.
constexpr float kHidden = -30000;

void widen(const Half* halves, std::size_t count, float scale, float* values) {
  std::transform(halves, halves + count, values, [factor = 1 / scale](Half x) { return kit::from_half(x) * factor; });
}

}  // namespace

std::size_t Staging::row_floats(const npl_span& span) {
  std::size_t most = 0;
  for (const kit::Op op : std::span(span.ops, span.op_count)) {
    if (op->kind == NPL_OP_EMBED) most = std::max<std::size_t>(most, op->outputs[0]->width);
    if (op->kind == NPL_OP_STORE_KV) most = std::max(most, std::size_t{2} * op->state->width);
  }
  return most;
}

// Padding is zero, not just unused: a NaN there would survive being multiplied by a probability of 0.
void Staging::fill(const Feed& feed, const Shape& shape, Half* input) const {
  std::fill_n(input, element_count(shape), Half{0});
  switch (feed.kind) {
    case Feed::kRows:
    case Feed::kEmbedding: return fill_rows(feed, shape[1], input);
    case Feed::kCosines:
    case Feed::kSines: return fill_angles(feed, input);
    case Feed::kMask: return fill_mask(feed, shape, input);
    case Feed::kKeys:
    case Feed::kValues: return fill_history(feed, shape, input);
    case Feed::kSelection:
      for (std::size_t r = 0; r < step_.wanted; ++r) {
        input[r * bucket_.tokens + step_.tokens - step_.wanted + r] = kit::to_half(1);
      }
  }
}

void Staging::take(const npl_tensor& tensor, const Half* output, float scale, float* values) const {
  widen(output, std::size_t{rows(tensor.rows)} * tensor.width, scale, values);
}

void Staging::store(const Store& store, std::span<Half* const> outputs) const {
  const npl_state& state = *store.state;
  float *key = row_, *value = row_ + state.width;
  for (std::size_t t = 0; t < step_.tokens; ++t) {
    for (std::size_t head = 0; head < state.heads; ++head) {
      const std::size_t first = (t * state.heads + head) * state.width;
      widen(outputs[store.keys.output] + first, state.width, store.keys.scale, key);
      widen(outputs[store.values.output] + first, state.width, store.values.scale, value);
      kit::write_kv(state, *step_.states[state.id], head, step_.position + t, key, value);
    }
  }
}

std::uint32_t Staging::position(std::uint32_t kind, std::uint32_t row) const {
  return step_.position + step_.tokens - rows(kind) + row;
}

// The position that comes first in a state's past.
std::uint32_t Staging::first_seen(const npl_state& state) const {
  return state.kind == NPL_STATE_RING ? step_.position - std::min(step_.position, state.window - 1) : 0;
}

void Staging::fill_rows(const Feed& feed, std::size_t width, Half* input) const {
  const void* source = run_.inputs[feed.input];
  for (std::size_t r = 0; r < rows(feed.rows); ++r) {
    const bool looked_up = feed.kind == Feed::kEmbedding;
    if (looked_up) kit::read_row(*feed.op->weights[0], static_cast<const std::int32_t*>(source)[r], row_);
    const float* row = looked_up ? row_ : static_cast<const float*>(source) + r * width;
    std::transform(row, row + width, input + r * width, [&](float x) { return kit::to_half(x * feed.scale); });
  }
}

void Staging::fill_angles(const Feed& feed, Half* input) const {
  const npl_weight* frequencies = feed.op->weights[0];
  const std::size_t n = frequencies->columns;
  for (std::uint32_t r = 0; r < rows(feed.rows); ++r, input += 2 * n) {
    for (std::size_t i = 0; i < n; ++i) {
      const float angle = static_cast<float>(position(feed.rows, r)) * kit::floats(frequencies)[i];
      const float factor = feed.kind == Feed::kCosines ? std::cos(angle) : std::sin(angle);
      input[i] = kit::to_half(feed.kind == Feed::kCosines ? factor : -factor);
      input[n + i] = kit::to_half(factor);
    }
  }
}

void Staging::fill_mask(const Feed& feed, const Shape& shape, Half* input) const {
  const std::uint32_t first = first_seen(*feed.op->state), past = bucket_.past_of(*feed.op->state);
  for (std::uint32_t r = 0; r < std::min(rows(feed.rows), shape[1]); ++r, input += shape[2]) {
    std::fill_n(input, shape[2], kit::to_half(kHidden));
    const auto [begin, end] = kit::visible_positions(*feed.op, step_, position(feed.rows, r));
    for (std::uint32_t p = begin; p < end; ++p) input[p < step_.position ? p - first : past + p - step_.position] = 0;
  }
}

void Staging::fill_history(const Feed& feed, const Shape& shape, Half* input) const {
  const npl_state& state = *feed.op->state;
  const std::uint32_t past = bucket_.past_of(state);
  const auto copy = [&](std::size_t head, std::size_t begin, std::size_t end, Half* to) {
    while (begin < end) {
      const kit::HalfBlock block(kit::head_block(state, *step_.states[state.id], head, begin), state.width);
      const std::size_t slot = begin % kit::kPagePositions, count = std::min(end - begin, kit::kPagePositions - slot);
      const Half* from = (feed.kind == Feed::kKeys ? block.keys : block.values) + slot * state.width;
      to = std::copy_n(from, count * state.width, to);
      begin += count;
    }
  };
  for (std::size_t head = 0; head < state.heads; ++head, input += std::size_t{shape[1]} * state.width) {
    copy(head, first_seen(state), step_.position, input);
    if (shape[1] > past) copy(head, step_.position, step_.position + step_.tokens, input + past * state.width);
  }
}

}  // namespace nopal::npu
