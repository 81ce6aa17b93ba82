#include "host/dispatcher.h"

#include <algorithm>

namespace nopal::host {

void Dispatcher::reserve(const Schedule& schedule) {
  const std::size_t bytes = schedule.boundary_bytes + schedule.scratch_bytes;
  if (bytes > memory_.size()) memory_ = Mapping::allocate(bytes);
  for (const BoundSpan& span : schedule.spans) {
    inputs_.resize(std::max(inputs_.size(), span.inputs.size()));
    outputs_.resize(std::max(outputs_.size(), span.outputs.size()));
  }
}

// A backend that takes only so many sequences at once gets them in turns.
void Dispatcher::run(const Schedule& schedule, const BoundSpan& span, const npl_run& whole) {
  const CompiledSpan& compiled = *span.compiled;
  const std::uint32_t limit = compiled.backend.device().max_sequences;
  double* seconds = whole.op_seconds == nullptr ? nullptr : whole.op_seconds + span.first_op;
  std::size_t tokens_done = 0, wanted_done = 0;
  const auto rest_of = [&](const kit::Binding& binding, kit::Tensor tensor) {
    return binding.in(whole) + (tensor->rows == NPL_ROWS_TOKENS ? tokens_done : wanted_done) * tensor->width;
  };
  for (std::uint32_t first = 0; first < whole.sequence_count;) {
    const std::uint32_t count = std::min(whole.sequence_count - first, limit == 0 ? whole.sequence_count : limit);
    std::ranges::transform(span.inputs, compiled.inputs, inputs_.begin(), rest_of);
    std::ranges::transform(span.outputs, compiled.outputs, outputs_.begin(), rest_of);
    compiled.backend.run(compiled.program, {sizeof(npl_run), whole.sequences + first, count, inputs_.data(),
                                            outputs_.data(), memory_.data() + schedule.boundary_bytes, seconds});
    for (const std::uint32_t end = first + count; first < end; ++first) {
      tokens_done += whole.sequences[first]->tokens;
      wanted_done += whole.sequences[first]->wanted;
    }
  }
}

void Dispatcher::run_all(const Schedule& schedule, npl_run whole) {
  whole.scratch = memory();
  for (const BoundSpan& span : schedule.spans) run(schedule, span, whole);
}

}  // namespace nopal::host
