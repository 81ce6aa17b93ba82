// Where the tensors of a span lie during a run: in the caller's buffers, or in scratch memory.
#pragma once

#include <algorithm>
#include <optional>

#include "plugin-api/kit/ops.h"

namespace nopal::kit {

struct Binding {
  enum Place : std::uint8_t { kScratch, kInput, kOutput };

  template <class T = float>
  T* in(const npl_run& run) const {
    if (place == kScratch) return reinterpret_cast<T*>(static_cast<std::byte*>(run.scratch) + index);
    return static_cast<T*>(place == kOutput ? run.outputs[index] : const_cast<void*>(run.inputs[index]));
  }

  Place place = kScratch;
  std::size_t index = 0;  // of the buffer, or of the first byte in scratch
};

inline std::optional<Binding> external_binding(const npl_span& span, Tensor tensor) {
  const std::size_t input = std::find(span.inputs, span.inputs + span.input_count, tensor) - span.inputs;
  if (input < span.input_count) return Binding{Binding::kInput, input};
  const std::size_t output = std::find(span.outputs, span.outputs + span.output_count, tensor) - span.outputs;
  if (output < span.output_count) return Binding{Binding::kOutput, output};
  return std::nullopt;
}

// One row of a tensor, and the token that it stands for.
struct Row {
  const npl_sequence* sequence;
  std::uint32_t position;
  std::uint32_t token;  // the same token's row in a tensor that has a row a token
};

// Lists the rows of one kind, and returns their number.
inline std::size_t list_rows(const npl_run& run, std::uint32_t kind, Row* rows) {
  std::size_t count = 0;
  std::uint32_t first_token = 0;
  for (const npl_sequence* sequence : std::span(run.sequences, run.sequence_count)) {
    const std::uint32_t skipped = kind == NPL_ROWS_TOKENS ? 0 : sequence->tokens - sequence->wanted;
    for (std::uint32_t t = skipped; t < sequence->tokens; ++t) {
      rows[count++] = {sequence, sequence->position + t, first_token + t};
    }
    first_token += sequence->tokens;
  }
  return count;
}

}  // namespace nopal::kit
