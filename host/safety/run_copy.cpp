#include "host/safety/run_copy.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "plugin-api/kit/half.h"
#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/ops.h"

namespace nopal::host {

RunCopy::RunCopy(const npl_span& span, std::size_t scratch_bytes)
    : span_(span), op_seconds_(span.op_count), sequences_(span.limits->sequences) {
  const auto place = [&](std::size_t bytes) {
    offsets_.push_back(std::exchange(memory_bytes_, memory_bytes_ + kit::round_up(bytes, kit::kLineBytes)));
  };
  for (const std::span tensors : {std::span(span.inputs, span.input_count), {span.outputs, span.output_count}}) {
    for (const kit::Tensor tensor : tensors) place(kit::max_bytes(tensor, *span.limits) / (is_half(*tensor) ? 2 : 1));
  }
  place(scratch_bytes);
  buffers_.resize(offsets_.size());

  for (const kit::Op op : std::span(span.ops, span.op_count)) {
    if (op->state == nullptr || std::ranges::count(states_, op->state) > 0) continue;
    states_.push_back(op->state);
    state_ids_ = std::max<std::size_t>(state_ids_, op->state->id + 1);
  }
  memories_.resize(sequences_.size() * state_ids_, {sizeof(npl_state_memory)});
  page_tables_.resize(memories_.size());
  for (const npl_state_memory& memory : memories_) memory_pointers_.push_back(&memory);
  for (std::size_t s = 0; s < sequences_.size(); ++s) {
    sequence_pointers_.push_back(&sequences_[s]);
    for (const npl_state* state : states_)
      page_tables_[s * state_ids_ + state->id].reserve(kit::ceil_div(span.limits->context, kit::kPagePositions));
  }
}

std::size_t RunCopy::copy_in(const npl_run& original, std::byte* memory) {
  copy_sequences(original);
  std::ranges::transform(offsets_, buffers_.begin(), [&](std::size_t offset) { return memory + offset; });
  std::ranges::fill(op_seconds_, 0);
  run_ = {sizeof run_,
          sequence_pointers_.data(),
          original.sequence_count,
          buffers_.data(),
          buffers_.data() + span_.input_count,
          buffers_.back(),
          original.op_seconds != nullptr ? op_seconds_.data() : nullptr};

  std::size_t bytes = 0;
  for (std::size_t i = 0; i < span_.input_count; ++i) {
    const std::size_t count = values_in(*span_.inputs[i]);
    const auto* values = static_cast<const float*>(original.inputs[i]);
    if (is_half(*span_.inputs[i])) {
      std::transform(values, values + count, static_cast<kit::Half*>(buffers_[i]), kit::to_half);
    } else if (count > 0) {
      std::memcpy(buffers_[i], original.inputs[i], count * sizeof(float));
    }
    bytes += count * (is_half(*span_.inputs[i]) ? sizeof(kit::Half) : sizeof(float));
  }
  return bytes;
}

std::size_t RunCopy::copy_out(const npl_run& original) const {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < span_.output_count; ++i) {
    const std::size_t count = values_in(*span_.outputs[i]);
    const auto* halves = static_cast<const kit::Half*>(run_.outputs[i]);
    if (is_half(*span_.outputs[i])) {
      std::transform(halves, halves + count, static_cast<float*>(original.outputs[i]), kit::from_half);
    } else if (count > 0) {
      std::memcpy(original.outputs[i], run_.outputs[i], count * sizeof(float));
    }
    bytes += count * (is_half(*span_.outputs[i]) ? sizeof(kit::Half) : sizeof(float));
  }
  for (std::size_t i = 0; original.op_seconds != nullptr && i < span_.op_count; ++i)
    original.op_seconds[i] += op_seconds_[i];
  return bytes;
}

void RunCopy::copy_sequences(const npl_run& original) {
  for (std::size_t s = 0; s < original.sequence_count; ++s) {
    const npl_sequence& sequence = *original.sequences[s];
    sequences_[s] = sequence;
    sequences_[s].states = memory_pointers_.data() + s * state_ids_;
    for (const npl_state* state : states_) {
      npl_state_memory& memory = memories_[s * state_ids_ + state->id] = *sequence.states[state->id];
      std::vector<void*>& table = page_tables_[s * state_ids_ + state->id];
      table.assign(memory.pages, memory.pages + memory.page_count);
      memory.pages = table.data();
    }
  }
}

std::size_t RunCopy::values_in(const npl_tensor& tensor) const {
  std::size_t rows = 0;
  for (const npl_sequence& sequence : std::span(sequences_).first(run_.sequence_count))
    rows += tensor.rows == NPL_ROWS_TOKENS ? sequence.tokens : sequence.wanted;
  return rows * tensor.width;
}

}  // namespace nopal::host
