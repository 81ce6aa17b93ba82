#include "plugin-api/conformance/state.h"

#include <algorithm>

#include "plugin-api/conformance/model.h"
#include "plugin-api/conformance/verdict.h"
#include "plugin-api/kit/kv.h"
#include "plugin-api/kit/layout.h"

namespace nopal::conformance {

using kit::kPagePositions;

GuardedState::GuardedState(const npl_state& state, const npl_limits& limits, Guard guard, const Allocator* allocator)
    : state_(state), context_(limits.context), guard_(guard), allocator_(allocator) {
  if (state.kind == NPL_STATE_FIXED) return;
  const std::uint32_t positions =
      state.kind == NPL_STATE_RING ? std::min(state.window + limits.tokens, context_) : context_;
  while (pages_.size() * kPagePositions < positions) {
    pages_.push_back(
        buffers_.emplace_back(text("state page ", pages_.size()), kit::page_bytes(state), guard, allocator).data());
  }
  memory_.pages = pages_.data();
  memory_.page_count = static_cast<std::uint32_t>(pages_.size());
}

const npl_state_memory& GuardedState::begin(const Slice& slice) {
  if (state_.kind == NPL_STATE_FIXED) {
    begin_fixed(slice);
    return memory_;
  }
  // A read-only state fills the context, less a little that differs between sequences.
  const bool read_only = state_.kind == NPL_STATE_READ_ONLY;
  if (read_only) memory_.length = context_ - slice.sequence % context_;
  make_up_history(slice.sequence, read_only ? memory_.length : slice.position);
  written_ = read_only ? memory_.length : slice.position + slice.tokens;

  // The runtime commits a page only when a step reaches it, and may share full ones between sequences.
  for (std::size_t page = 0; page < buffers_.size(); ++page) {
    buffers_[page].allow(page * kPagePositions < written_ ? Access::kRead : Access::kNone);
  }
  if (read_only) return memory_;
  for (std::uint32_t position = slice.position; position < written_; ++position)
    page_of(position).allow(Access::kWrite);
  rows_at_risk_ = rows_at_risk(slice);
  return memory_;
}

std::vector<float> GuardedState::finish(const Slice& slice) {
  if (state_.kind == NPL_STATE_READ_ONLY) return {};
  if (state_.kind == NPL_STATE_FIXED) {
    return fixed_by_position_[slice.position + slice.tokens] =
               std::vector(memory_.next, memory_.next + std::size_t{state_.heads} * state_.width);
  }
  require(rows_at_risk(slice) == rows_at_risk_, "the step at position ", slice.position,
          " changed state that an earlier step left");
  std::vector<float> rows;
  for (std::uint32_t position = slice.position; position < written_; ++position) append_row(position, rows);
  return rows;
}

void GuardedState::begin_fixed(const Slice& slice) {
  std::vector<float>& values = fixed_by_position_[slice.position];
  if (values.empty()) {
    values.resize(std::size_t{state_.heads} * state_.width);
    Random random{state_.id, slice.sequence};
    if (slice.position > 0) fill_normal(random, slice.position, values);
  }
  buffers_.clear();
  GuardedBuffer& previous = buffers_.emplace_back("previous state", values.size() * sizeof(float), guard_, allocator_);
  std::copy(values.begin(), values.end(), previous.data<float>());
  previous.allow(Access::kRead);
  memory_.previous = previous.data<float>();
  memory_.next = buffers_.emplace_back("next state", values.size() * sizeof(float), guard_, allocator_).data<float>();
}

void GuardedState::make_up_history(std::uint32_t sequence, std::uint32_t end) {
  std::vector<float> row(std::size_t{2} * state_.width);
  const auto capacity = static_cast<std::uint32_t>(pages_.size() * kPagePositions);
  for (std::uint32_t position = std::max(written_, end - std::min(end, capacity)); position < end; ++position) {
    page_of(position).allow(Access::kWrite);
    Random random{state_.id, sequence, position};
    for (std::size_t head = 0; head < state_.heads; ++head) {
      fill_normal(random, position, row);
      kit::write_kv(state_, memory_, head, position, row.data(), row.data() + state_.width);
    }
  }
}

void GuardedState::append_row(std::uint32_t position, std::vector<float>& rows) const {
  for (std::size_t head = 0; head < state_.heads; ++head) {
    float* key = &*rows.insert(rows.end(), std::size_t{2} * state_.width, 0);
    kit::read_kv(state_, memory_, head, position, key, key + state_.width);
  }
}

// The earlier rows that page protection cannot keep: those in the step's first page and, in a ring, in its last.
std::vector<float> GuardedState::rows_at_risk(const Slice& slice) const {
  const std::size_t capacity = pages_.size() * kPagePositions, end = slice.position + slice.tokens;
  std::vector<float> rows;
  for (std::size_t position = end - std::min(end, capacity); position < slice.position; ++position) {
    const std::size_t page = position / kPagePositions;
    if (page == slice.position / kPagePositions || page + pages_.size() == (end - 1) / kPagePositions) {
      append_row(position, rows);
    }
  }
  return rows;
}

GuardedBuffer& GuardedState::page_of(std::uint32_t position) {
  return buffers_[position / kPagePositions % buffers_.size()];
}

}  // namespace nopal::conformance
