#include "host/execution/executor.h"

#include <algorithm>
#include <map>

#include "host/safety/cross_check.h"
#include "support/error.h"
#include "support/stopwatch.h"

namespace nopal::host {

void Executor::Scratch::trim() {
  should_trim = true;  // before the attempt, so that a run which ends meanwhile sees it
  const std::unique_lock lock(in_use, std::try_to_lock);
  if (!lock) return;
  should_trim = false;
  dispatcher.trim();
  std::ranges::for_each(runtime.backends(), &Backend::trim);
}

Executor::Executor(const Program& program)
    : program_(program),
      scratch_(std::make_unique<Scratch>(program.runtime())),
      sequences_(program.limits().sequences) {
  const std::shared_ptr<const Plan> plan = program.plan();
  const std::lock_guard lock(scratch_->in_use);
  for (const Phase phase : kPhases) scratch_->dispatcher.reserve(plan->schedules[phase]);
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
  require_within_limits(steps);
  npl_run whole{sizeof whole, sequence_pointers_.data(), static_cast<std::uint32_t>(steps.size()), inputs, outputs};
  whole.op_seconds = op_seconds_.empty() ? nullptr : op_seconds_.data();
  for (std::shared_ptr<const Plan> plan;;) {
    if (!plan) plan = program_.plan();
    prepare(*plan, steps);
    plan = choose_plan(std::move(plan), phase, whole);
    try {
      attempt(*plan, phase, steps, whole);
      break;
    } catch (const BackendFailure& failure) {
      if (failure.cause != BackendFailure::kMayPass) {
        program_.recover(failure, std::exchange(plan, nullptr));
        continue;
      }
      program_.weight_files().require_intact();
      program_.runtime().health().record_failure(*failure.backend, failure.reason);
      plan = go_without(*plan, *failure.backend, [&] { return failure.reason; });
      program_.backoff(*failure.backend).fail(this);
    }
  }
  if (scratch_->should_trim) trim();
  program_.weight_files().require_intact();
  for (const Step& step : steps) step.state->commit(step.tokens);
}

void Executor::require_within_limits(std::span<const Step> steps) const {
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
}

void Executor::prepare(const Plan& plan, std::span<const Step> steps) {
  const DeviceMemory* device = nullptr;
  for (const Phase phase : kPhases) {
    for (const SpanChoice& span : plan.placements[phase].spans) {
      if (device == nullptr) device = span.backend->state_memory();
    }
  }
  for (std::size_t i = 0; i < steps.size(); ++i) {
    SequenceState& state = *steps[i].state;
    state.allocate_on(device);
    sequences_[i] = {sizeof(npl_sequence),
                     state.position(),
                     steps[i].tokens,
                     steps[i].wanted,
                     state.prepare(steps[i].tokens),
                     state.device_copies().sequence()};
  }
}

// Leaves out each backend that is paused, has no room for these sequences, or loses on so short a step.
std::shared_ptr<const Plan> Executor::choose_plan(std::shared_ptr<const Plan> plan, Phase phase, const npl_run& whole) {
  const std::span sequences(whole.sequences, whole.sequence_count);
  std::uint32_t tokens = 0;
  for (const npl_sequence* sequence : sequences) tokens += sequence->tokens;
  for (const BoundSpan& span : plan->schedules[phase].spans) {
    const Backend& backend = span.compiled->backend;
    const auto& min_tokens = plan->placements[phase].min_tokens;
    std::shared_ptr<const Plan> other;
    if (const auto least = min_tokens.find(&backend); least != min_tokens.end() && tokens < least->second) {
      other = program_.without(*plan, backend, [] { return "is slower on a short step"; });
    } else if (!span.compiled->holds(sequences)) {
      other = go_without(*plan, backend,
                         [&] { return fmt::format("holds a context of only {} tokens", backend.capacity().context); });
    } else if (program_.backoff(backend).is_paused_for(this)) {
      other = go_without(*plan, backend, [] { return "has just failed"; });
    }
    if (other) return choose_plan(std::move(other), phase, whole);
  }
  return plan;
}

std::shared_ptr<const Plan> Executor::go_without(const Plan& plan, const Backend& backend,
                                                 const std::function<std::string()>& reason) {
  std::shared_ptr<const Plan> other = program_.without(plan, backend, reason);
  if (std::ranges::count(setbacks_, &backend, &BackendExclusion::backend) > 0) return other;
  setbacks_.push_back({&backend, reason()});
  program_.runtime().warn(
      fmt::format("this request goes on without the {} backend, which {}", backend.name(), setbacks_.back().reason));
  return other;
}

void Executor::attempt(const Plan& plan, Phase phase, std::span<const Step> steps, npl_run whole) {
  const Schedule& schedule = plan.schedules[phase];
  const std::lock_guard lock(scratch_->in_use);
  scratch_->dispatcher.reserve(schedule);
  whole.scratch = scratch_->dispatcher.memory();
  for (const BoundSpan& span : schedule.spans) {
    const Backend& backend = span.compiled->backend;
    const Trace::Slice slice(program_.runtime().trace(), name_of(phase), [&] {
      return fmt::format("{}: {} {}", backend.name(), name_of(phase), describe_layers(span.compiled->ops));
    });
    const Health::Run run(program_.runtime().health(), backend);
    run_span(schedule, span, steps, whole);
    if (backend.is_verified()) cross_check(program_, span, phase, whole);
    count_as_used(backend);
    if (program_.runtime().settings().on_tensor) show_tensors(span, whole);
  }
  for (const BoundSpan& span : schedule.spans) program_.backoff(span.compiled->backend).succeed();
}

void Executor::run_span(const Schedule& schedule, const BoundSpan& span, std::span<const Step> steps,
                        const npl_run& whole) {
  const Backend& backend = span.compiled->backend;
  for (const Step& step : steps) step.state->device_copies().extend(backend, step.state->position() + step.tokens);
  const Stopwatch time;
  Copies copies;
  try {
    copies = scratch_->dispatcher.run(schedule, span, whole);
  } catch (const Error&) {
    for (const Step& step : steps) {
      if (backend.has_abandoned_call()) backend.keep_for_abandoned_call(step.state->detach());
    }
    throw;
  }
  if (op_seconds_.empty()) return;

  const std::span ops = span.compiled->ops;
  auto profile = std::ranges::find_if(span_profiles_, [&](const SpanProfile& other) {
    return other.backend == &backend && other.ops.data() == ops.data() && other.ops.size() == ops.size();
  });
  if (profile == span_profiles_.end()) profile = span_profiles_.insert(profile, {&backend, ops});
  ++profile->runs;
  profile->seconds += time.seconds();
  profile->copies += copies;
}

void Executor::begin_request() {
  backends_used_.clear();
  for (const BackendExclusion& setback : setbacks_) program_.backoff(*setback.backend).resume_for(this);
  setbacks_.clear();
}

void Executor::start_profile() {
  op_seconds_.assign(program_.ops().size(), 0);
  span_profiles_.clear();
}

void Executor::show_tensors(const BoundSpan& span, const npl_run& whole) const {
  const auto show = [&](kit::Tensor tensor, const kit::Binding& binding) {
    std::size_t values = 0;
    for (const npl_sequence* sequence : std::span(whole.sequences, whole.sequence_count))
      values += Step{nullptr, sequence->tokens, sequence->wanted}.values_in(tensor);
    program_.runtime().settings().on_tensor(program_.ops(), tensor, {binding.in(whole), values});
  };
  for (std::size_t i = 0; i < span.inputs.size(); ++i) {
    if (span.inputs[i].place == kit::Binding::kInput) show(span.compiled->inputs[i], span.inputs[i]);
  }
  for (std::size_t i = 0; i < span.outputs.size(); ++i) show(span.compiled->outputs[i], span.outputs[i]);
}

void Executor::count_as_used(const Backend& backend) {
  if (std::ranges::count(backends_used_, &backend) == 0) backends_used_.push_back(&backend);
}

}  // namespace nopal::host
