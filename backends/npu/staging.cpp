#include "backends/npu/staging.h"

#include <algorithm>
#include <cmath>

#include "backends/npu/kv_copies.h"
#include "plugin-api/kit/kv.h"
#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/ops.h"
#include "plugin-api/kit/weights.h"

namespace nopal::npu {
namespace {

// Finite, since not every NPU has an infinity, and with room for a score to be added.
constexpr float kHidden = -30000;

}  // namespace

std::size_t Staging::row_floats(const npl_span& span) {
  std::size_t most = 0;
  for (const kit::Op op : std::span(span.ops, span.op_count)) {
    if (op->kind == NPL_OP_EMBED) most = std::max<std::size_t>(most, op->outputs[0]->width);
    if (op->state != nullptr) most = std::max(most, std::size_t{2} * op->state->width);
  }
  return most;
}

// Padding is zero, not just unused: a NaN there would survive being multiplied by a probability of 0.
void Staging::fill(const Feed& feed, const Shape& shape, Elements input) const {
  input.fill(element_count(shape), 0);
  switch (feed.kind) {
    case Feed::kRows:
    case Feed::kEmbedding: return fill_rows(feed, shape[1], input);
    case Feed::kCosines:
    case Feed::kSines: return fill_angles(feed, input);
    case Feed::kMask: return fill_mask(feed, shape, input);
    case Feed::kPresent: return input.fill(step_.tokens, 1);
    case Feed::kDistances: return fill_distances(feed, shape, input);
    case Feed::kSelection:
      for (std::size_t r = 0; r < step_.wanted; ++r)
        (input + (r * bucket_.tokens + step_.tokens - step_.wanted + r)).fill(1, 1);
      return;
    case Feed::kStored:
      for (std::size_t head = 0; head < shape[0]; ++head) {
        copy_positions(feed, step_, head, step_.position, step_.position + step_.tokens,
                       input + head * shape[1] * shape[2], shape[2], row_);
      }
      return;
    case Feed::kEarlier:
      if (const npl_state* state = feed.op->state) {
        input.write(fixed_state(*state) + std::size_t{state->heads - shape[0]} * shape[1], element_count(shape),
                    feed.scale);
      }
      return;
    case Feed::kPast: return;
  }
}

void Staging::take(std::size_t output, Elements values, float scale) const {
  const npl_tensor& tensor = *span_.outputs[output];
  values.read(static_cast<float*>(run_.outputs[output]) + values_before(tensor),
              std::size_t{rows(tensor.rows)} * tensor.width, scale);
}

void Staging::store(const Store& store, Elements keys, Elements values) const {
  const npl_state& state = *store.state;
  float *key = row_, *value = row_ + state.width;
  for (std::size_t t = 0; t < step_.tokens; ++t) {
    for (std::size_t head = 0; head < state.heads; ++head) {
      const std::size_t first = (t * state.heads + head) * state.width;
      (keys + first).read(key, state.width, store.keys.scale);
      (values + first).read(value, state.width, store.values.scale);
      kit::write_kv(state, *step_.states[state.id], head, step_.position + t, key, value);
    }
  }
}

// The state ends with the rows that the taps reached before the whole step, and then the step's own.
void Staging::store(const History& history, Elements rows) const {
  const npl_state& state = *history.op->state;
  const std::size_t width = state.width, fresh = std::min(step_.tokens, state.heads);
  const std::size_t older =
      std::min<std::size_t>(history.op->weights[0]->rows - 1 + piece_.tokens_before, state.heads - fresh);
  float* next = step_.states[state.id]->next;
  const std::size_t zeros = (state.heads - fresh - older) * width;
  const float* end = fixed_state(state) + state.heads * width;
  std::copy(end - older * width, end, next + zeros);
  std::fill_n(next, zeros, 0.0F);
  (rows + (step_.tokens - fresh) * width).read(next + zeros + older * width, fresh * width, history.rows.scale);
}

std::uint32_t Staging::position(std::uint32_t kind, std::uint32_t row) const {
  return step_.position + step_.tokens - rows(kind) + row;
}

std::size_t Staging::values_before(const npl_tensor& tensor) const {
  return std::size_t{tensor.rows == NPL_ROWS_TOKENS ? piece_.tokens_before : piece_.wanted_before} * tensor.width;
}

const float* Staging::fixed_state(const npl_state& state) const {
  return piece_.tokens_before == 0 ? step_.states[state.id]->previous : step_.states[state.id]->next;
}

void Staging::fill_rows(const Feed& feed, std::size_t width, Elements input) const {
  const void* source = run_.inputs[feed.input];
  const std::size_t first = values_before(*span_.inputs[feed.input]);
  if (feed.kind == Feed::kRows)
    return input.write(static_cast<const float*>(source) + first, rows(feed.rows) * width, feed.scale);
  for (std::size_t r = 0; r < rows(feed.rows); ++r) {
    kit::read_row(*feed.op->weights[0], static_cast<const std::int32_t*>(source)[first + r], row_);
    (input + r * width).write(row_, width, feed.scale);
  }
}

void Staging::fill_angles(const Feed& feed, Elements input) const {
  const npl_weight* frequencies = feed.op->weights[0];
  const std::size_t n = frequencies->columns;
  for (std::uint32_t r = 0; r < rows(feed.rows); ++r, input = input + 2 * n) {
    for (std::size_t i = 0; i < n; ++i) {
      const float angle = static_cast<float>(position(feed.rows, r)) * kit::floats(frequencies)[i];
      const float factor = feed.kind == Feed::kCosines ? std::cos(angle) : std::sin(angle);
      (input + i).fill(1, feed.kind == Feed::kCosines ? factor : -factor);
      (input + (n + i)).fill(1, factor);
    }
  }
}

void Staging::fill_mask(const Feed& feed, const Shape& shape, Elements input) const {
  const std::uint32_t past = bucket_.past_of(*feed.op->state), first_new = past_positions(*feed.op->state, step_).end;
  for (std::uint32_t r = 0; r < std::min(rows(feed.rows), shape[1]); ++r, input = input + shape[2]) {
    input.fill(shape[2], kHidden);
    const auto [begin, end] = kit::visible_positions(*feed.op, step_, position(feed.rows, r));
    for_each_run(begin, std::min(end, first_new), past,
                 [&](std::uint32_t, std::uint32_t count, std::uint32_t slot) { (input + slot).fill(count, 0); });
    if (const std::uint32_t first = std::max(begin, first_new); first < end)
      (input + (past + first - first_new)).fill(end - first, 0);
  }
}

void Staging::fill_distances(const Feed& feed, const Shape& shape, Elements input) const {
  const std::int64_t reach = shape[1] / 2, origin = std::int64_t{bucket_.rows(feed.rows)} + position(feed.rows, 0);
  for (std::int64_t j = 0; j < shape[2]; ++j)
    (input + ((reach + std::clamp(j - origin, -reach, reach)) * shape[2] + j)).fill(1, 1);
}

}  // namespace nopal::npu
