#include "host/executor.h"

#include <algorithm>

#include "support/error.h"

namespace nopal::host {

Executor::Executor(const Program& program) : program_(program), sequences_(program.limits().sequences) {
  std::size_t bytes = 0, buffers = 0, spans = 0;
  for (const Phase phase : {Phase::kPrefill, Phase::kDecode}) {
    const Schedule& schedule = program.schedule(phase);
    bytes = std::max(bytes, schedule.boundary_bytes + schedule.scratch_bytes);
    spans += schedule.spans.size();
    for (const auto& span : schedule.spans) buffers = std::max({buffers, span->inputs.size(), span->outputs.size()});
  }
  memory_ = Mapping::allocate(bytes);
  span_inputs_.resize(buffers);
  span_outputs_.resize(buffers);
  backends_used_.reserve(spans);
  for (const npl_sequence& sequence : sequences_) sequence_pointers_.push_back(&sequence);
}

void Executor::run(Phase phase, std::span<const Step> steps, std::span<const void* const> inputs,
                   std::span<void* const> outputs) {
  if (inputs.size() != program_.inputs().size() || outputs.size() != program_.outputs().size()) {
    fail(ErrorKind::kInvalidArgument, "a run needs one buffer for each input and output");
  }
  prepare(steps);
  const Schedule& schedule = program_.schedule(phase);
  const npl_run whole{
      sizeof whole,  sequence_pointers_.data(), static_cast<std::uint32_t>(steps.size()), inputs.data(), outputs.data(),
      memory_.data()};
  for (const auto& span : schedule.spans) run_span(*span, whole, memory_.data() + schedule.boundary_bytes);
  for (const Step& step : steps) step.state->commit(step.tokens);
}

void Executor::prepare(std::span<const Step> steps) {
  const npl_limits& limits = program_.limits();
  std::uint64_t tokens = 0, wanted = 0;
  for (const Step& step : steps) {
    if (step.tokens == 0 || step.wanted > step.tokens)
      fail(ErrorKind::kInvalidArgument, "a step is empty, or wants more rows than it has");
    tokens += step.tokens;
    wanted += step.wanted;
  }
  if (steps.empty() || steps.size() > limits.sequences || tokens > limits.tokens || wanted > limits.wanted) {
    fail(ErrorKind::kInvalidArgument,
         "a run of {} sequences, {} tokens and {} wanted rows is outside the program's limits", steps.size(), tokens,
         wanted);
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    sequences_[i] = {sizeof(npl_sequence), step.state->position(), step.tokens, step.wanted,
                     step.state->prepare(step.tokens)};
  }
}

// A backend that takes only so many sequences at once gets them in turns.
void Executor::run_span(const CompiledSpan& span, const npl_run& whole, void* scratch) {
  const std::uint32_t limit = span.backend->device().max_sequences;
  std::size_t tokens_done = 0, wanted_done = 0;
  const auto rest_of = [&](const kit::Binding& binding, kit::Tensor tensor) {
    return binding.in(whole) + (tensor->rows == NPL_ROWS_TOKENS ? tokens_done : wanted_done) * tensor->width;
  };
  for (std::uint32_t first = 0; first < whole.sequence_count;) {
    const std::uint32_t count = std::min(whole.sequence_count - first, limit == 0 ? whole.sequence_count : limit);
    std::transform(span.input_bindings.begin(), span.input_bindings.end(), span.inputs.begin(), span_inputs_.begin(),
                   rest_of);
    std::transform(span.output_bindings.begin(), span.output_bindings.end(), span.outputs.begin(),
                   span_outputs_.begin(), rest_of);
    double* seconds = op_seconds_.empty() ? nullptr : op_seconds_.data() + span.first_op;
    span.backend->run(span.program, {sizeof(npl_run), whole.sequences + first, count, span_inputs_.data(),
                                     span_outputs_.data(), scratch, seconds});
    for (const std::uint32_t end = first + count; first < end; ++first) {
      tokens_done += sequences_[first].tokens;
      wanted_done += sequences_[first].wanted;
    }
  }
  if (std::find(backends_used_.begin(), backends_used_.end(), span.backend) == backends_used_.end()) {
    backends_used_.push_back(span.backend);
  }
}

}  // namespace nopal::host
