#include "host/execution/dispatcher.h"

#include <algorithm>
#include <array>

namespace nopal::host {
namespace {

using Sequences = std::span<const npl_sequence* const>;

std::size_t count_that_fit(Sequences sequences, const npl_limits& capacity) {
  std::size_t count = 0;
  for (std::uint64_t tokens = 0; count < sequences.size() && count < capacity.sequences; ++count) {
    tokens += sequences[count]->tokens;
    if (tokens > capacity.tokens) break;
  }
  return count;
}

npl_sequence piece_of(const npl_sequence& sequence, std::uint32_t first, std::uint32_t most) {
  const std::uint32_t tokens = std::min(most, sequence.tokens - first), later = sequence.tokens - first - tokens;
  const std::uint32_t wanted = std::min(tokens, sequence.wanted - std::min(sequence.wanted, later));
  return {sizeof sequence, sequence.position + first, tokens, wanted, sequence.states, sequence.id};
}

}  // namespace

void Dispatcher::reserve(const Schedule& schedule) {
  const std::size_t bytes = schedule.boundary_bytes + schedule.scratch_bytes;
  if (bytes > memory_.size()) memory_ = Mapping::allocate(bytes);
  for (const BoundSpan& span : schedule.spans) {
    inputs_.resize(std::max(inputs_.size(), span.inputs.size()));
    outputs_.resize(std::max(outputs_.size(), span.outputs.size()));
  }
}

// A run that exceeds the backend's capacity is split into groups of whole sequences, or into pieces of one sequence.
Copies Dispatcher::run(const Schedule& schedule, const BoundSpan& span, const npl_run& whole) {
  const CompiledSpan& compiled = *span.compiled;
  const npl_limits& capacity = compiled.backend.capacity();
  const Sequences all(whole.sequences, whole.sequence_count);

  Copies copies;
  std::size_t tokens_done = 0, wanted_done = 0;
  const auto rest_of = [&](const kit::Binding& binding, kit::Tensor tensor) {
    return binding.in(whole) + (tensor->rows == NPL_ROWS_TOKENS ? tokens_done : wanted_done) * tensor->width;
  };
  const auto run_part = [&](Sequences sequences) {
    std::ranges::transform(span.inputs, compiled.inputs, inputs_.begin(), rest_of);
    std::ranges::transform(span.outputs, compiled.outputs, outputs_.begin(), rest_of);
    copies += compiled.backend.run(*compiled.executable,
                                   {sizeof(npl_run), sequences.data(), static_cast<std::uint32_t>(sequences.size()),
                                    inputs_.data(), outputs_.data(), memory_.data() + schedule.boundary_bytes,
                                    whole.op_seconds == nullptr ? nullptr : whole.op_seconds + span.first_op});
    for (const npl_sequence* sequence : sequences) {
      tokens_done += sequence->tokens;
      wanted_done += sequence->wanted;
    }
  };
  for (Sequences rest = all; !rest.empty();) {
    const std::size_t count = count_that_fit(rest, capacity);
    if (count > 0) run_part(rest.first(count));
    for (std::uint32_t done = 0; count == 0 && done < rest[0]->tokens; done += capacity.tokens) {
      const npl_sequence piece = piece_of(*rest[0], done, capacity.tokens);
      run_part(std::array{&piece});
    }
    rest = rest.subspan(std::max<std::size_t>(count, 1));
  }
  return copies;
}

void Dispatcher::run_all(const Schedule& schedule, npl_run whole) {
  whole.scratch = memory();
  for (const BoundSpan& span : schedule.spans) run(schedule, span, whole);
}

}  // namespace nopal::host
