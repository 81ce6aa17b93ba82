#include "host/execution/executor.h"

#include <algorithm>
#include <map>

#include "host/safety/cross_check.h"
#include "support/error.h"

namespace nopal::host {

void Executor::Scratch::trim() {
  const std::unique_lock lock(in_use, std::try_to_lock);
  should_trim = !lock;
  if (lock) dispatcher.trim();
}

Executor::Executor(const Program& program)
    : program_(program),
      scratch_(std::make_unique<Scratch>(program.runtime().memory())),
      sequences_(program.limits().sequences) {
  adopt_plan();
  backends_used_.reserve(program.runtime().backends().size());
  for (const npl_sequence& sequence : sequences_) sequence_pointers_.push_back(&sequence);
}

void Executor::run(Phase phase, std::span<const Step> steps, std::span<const void* const> inputs,
                   std::span<void* const> outputs) {
  if (inputs.size() != program_.inputs().size() || outputs.size() != program_.outputs().size()) {
    fail(ErrorKind::kInvalidArgument, "a run needs one buffer for each input and output");
  }
  if (!program_.watched().empty()) return run_watched(phase, steps, inputs, outputs);
  run_unwatched(phase, steps, inputs.data(), outputs.data());
}

void Executor::run_watched(Phase phase, std::span<const Step> steps, std::span<const void* const> inputs,
                           std::span<void* const> outputs) {
  const auto size_of = [&](kit::Tensor tensor) {
    std::size_t values = 0;
    for (const Step& step : steps) values += step.values_in(tensor);
    return values;
  };
  std::map<kit::Tensor, const void*> buffers;
  for (std::size_t i = 0; i < inputs.size(); ++i) buffers[program_.inputs()[i]] = inputs[i];
  for (std::size_t i = 0; i < outputs.size(); ++i) buffers[program_.outputs()[i]] = outputs[i];
  std::vector<void*> all_outputs(outputs.begin(), outputs.end());
  std::vector<std::vector<float>> taps;
  for (const kit::Tensor tap : program_.taps()) {
    buffers[tap] = all_outputs.emplace_back(taps.emplace_back(size_of(tap)).data());
  }
  run_unwatched(phase, steps, inputs.data(), all_outputs.data());
  for (const kit::Op op : program_.watched()) {
    const kit::Tensor x = op->inputs[0];
    program_.runtime().settings().on_matmul_input(*op, {static_cast<const float*>(buffers.at(x)), size_of(x)});
  }
}

void Executor::run_unwatched(Phase phase, std::span<const Step> steps, const void* const* inputs,
                             void* const* outputs) {
  prepare(steps);
  npl_run whole{sizeof whole, sequence_pointers_.data(), static_cast<std::uint32_t>(steps.size()), inputs, outputs};
  whole.op_seconds = op_seconds_.empty() ? nullptr : op_seconds_.data();
  for (bool done = false; !done;) {
    if (!program_.has_plan(plan_.get())) adopt_plan();
    try {
      attempt(phase, whole);
      done = true;
    } catch (const BackendFailure& failure) {
      program_.recover(failure);
    }
  }
  if (scratch_->should_trim) trim();
  program_.weight_files().require_intact();
  for (const Step& step : steps) step.state->commit(step.tokens);
}

void Executor::prepare(std::span<const Step> steps) {
  const npl_limits& limits = program_.limits();
  std::uint64_t tokens = 0, wanted = 0;
  for (const Step& step : steps) {
    if (step.tokens == 0 || step.wanted > step.tokens)
      fail(ErrorKind::kInvalidArgument, "a step has no tokens, or asks for more output rows than it has tokens");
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

void Executor::adopt_plan() {
  std::shared_ptr<const Plan> plan = program_.plan();
  const std::lock_guard lock(scratch_->in_use);
  for (const Phase phase : kPhases) scratch_->dispatcher.reserve(plan->schedules[phase]);
  plan_ = std::move(plan);
}

void Executor::attempt(Phase phase, npl_run whole) {
  const Schedule& schedule = plan_->schedules[phase];
  const std::lock_guard lock(scratch_->in_use);
  whole.scratch = scratch_->dispatcher.memory();
  for (const BoundSpan& span : schedule.spans) {
    const Backend& backend = span.compiled->backend;
    const Trace::Slice slice(program_.runtime().trace(), name_of(phase), [&] {
      return fmt::format("{}: {} {}", backend.name(), name_of(phase), describe_layers(span.compiled->ops));
    });
    const Health::Run run(program_.runtime().health(), backend);
    scratch_->dispatcher.run(schedule, span, whole);
    if (backend.is_verified()) cross_check(program_, span, phase, whole);
    count_as_used(backend);
  }
}

void Executor::count_as_used(const Backend& backend) {
  if (std::ranges::count(backends_used_, &backend) == 0) backends_used_.push_back(&backend);
}

}  // namespace nopal::host
