#include "host/execution/program.h"

#include <algorithm>

#include "host/execution/state.h"
#include "host/safety/cross_check.h"

namespace nopal::host {

Program::Program(const Runtime& runtime, kit::Graph* graph, std::span<const kit::Op> ops,
                 std::vector<kit::Tensor> outputs, const npl_limits& limits)
    : runtime_(runtime),
      ops_(ops.begin(), ops.end()),
      weight_files_(ops),
      inputs_(kit::external_inputs(ops)),
      outputs_(std::move(outputs)),
      own_outputs_(outputs_.size()),
      limits_(limits) {
  if (runtime.settings().on_matmul_input) watch_matmuls();
  if (graph != nullptr) warn_about_unmatched_pins();
  replan(failed_earlier_checks(runtime, ops_), graph);
}

std::shared_ptr<const Plan> Program::plan() const {
  const std::lock_guard lock(mutex_);
  return plan_;
}

std::vector<BackendExclusion> Program::exclusions() const {
  const std::lock_guard lock(mutex_);
  return exclusions_;
}

std::uint64_t Program::working_bytes() const {
  std::uint64_t bytes = 0;
  const std::shared_ptr<const Plan> current = plan();
  for (const Phase phase : kPhases) {
    bytes = std::max<std::uint64_t>(bytes,
                                    current->schedules[phase].boundary_bytes + current->schedules[phase].scratch_bytes);
  }
  for (const kit::Tensor input : inputs_) bytes += kit::max_bytes(input, limits_);
  for (const kit::Tensor output : outputs_) bytes += kit::max_bytes(output, limits_);
  return bytes;
}

std::uint64_t Program::state_bytes() const { return SequenceState::bytes_at(ops_, limits_, limits_.context); }

void Program::recover(const BackendFailure& failure) const {
  weight_files_.require_intact();
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(exclusions_, failure.backend, &BackendExclusion::backend) > 0)
    return;  // another executor has already replanned
  std::vector<BackendExclusion> exclusions = exclusions_;
  exclusions.push_back({failure.backend, failure.reason});
  replan(std::move(exclusions), nullptr);
}

// Changes nothing unless it succeeds.
void Program::replan(std::vector<BackendExclusion> exclusions, kit::Graph* graph) const {
  Spans compiled;
  std::vector<std::string> old_warnings;
  for (const Phase phase : kPhases) {
    if (!plan_) break;
    for (const BoundSpan& span : plan_->schedules[phase].spans) compiled.push_back(span.compiled);
    std::ranges::copy(plan_->placements[phase].warnings, std::back_inserter(old_warnings));
  }
  const auto first_states =
      graph != nullptr ? std::vector(graph->states().begin(), graph->states().end()) : std::vector<npl_state>();
  std::shared_ptr<Plan> plan;
  while (!plan) {
    try {
      plan = try_plan(exclusions, graph, compiled);
    } catch (const BackendFailure& failure) {
      exclusions.push_back({failure.backend, failure.reason});
      if (graph != nullptr) compiled.clear();
      for (const npl_state& state : first_states) graph->set_state_type(state.id, state.type);
    }
    weight_files_.require_intact();
  }

  for (const BackendExclusion& exclusion : std::span(exclusions).subspan(exclusions_.size())) {
    runtime_.health().record_failure(*exclusion.backend, exclusion.reason);
    runtime_.warn(
        fmt::format("going on without the {} backend, which {}", exclusion.backend->name(), exclusion.reason));
  }
  for (const Phase phase : kPhases) {
    for (const std::string& warning : plan->placements[phase].warnings) {
      if (std::ranges::count(old_warnings, warning) == 0) runtime_.warn(old_warnings.emplace_back(warning));
    }
  }
  exclusions_ = std::move(exclusions);
  plan_ = std::move(plan);
  current_ = plan_.get();
}

std::shared_ptr<Plan> Program::try_plan(std::span<const BackendExclusion> exclusions, kit::Graph* graph,
                                        Spans& compiled) const {
  const Trace::Slice slice(runtime_.trace(), "plan", [] { return "place and compile"; });
  Workload workload{runtime_, ops_, outputs_, limits_, exclusions, runtime_.settings().cpu_only, graph != nullptr};
  auto plan = std::make_shared<Plan>(Plan{place(workload)});
  if (!plan->placements.prefill.half_states.empty() || !plan->placements.decode.half_states.empty()) {
    for (const Phase phase : kPhases) {
      for (const std::uint32_t id : plan->placements[phase].half_states) graph->set_state_type(id, NPL_F16);
    }
    // The other backends of those layers have yet to accept the new type.
    workload.may_change_state = false;
    plan->placements = place(workload);
  }
  for (const Phase phase : kPhases) {
    plan->schedules[phase] = make_schedule(workload, inputs_, plan->placements[phase].backend_of_op, compiled);
  }
  // The phases mostly share their spans.
  plan->accelerators = {runtime_.memory(), std::max(plan->placements.prefill.accelerator_bytes,
                                                    plan->placements.decode.accelerator_bytes)};
  return plan;
}

void Program::watch_matmuls() {
  kit::Op before = nullptr;
  for (const kit::Op op : ops_) {
    const kit::Tensor x = op->inputs[0];
    const bool continues = before != nullptr && before->kind == NPL_OP_MATMUL && before->inputs[0] == x;
    before = op;
    if (op->kind != NPL_OP_MATMUL || continues) continue;
    watched_.push_back(op);
    if (std::ranges::count(inputs_, x) + std::ranges::count(outputs_, x) == 0) outputs_.push_back(x);
  }
}

// A pin on a group that this model lacks is meant for another model. A pin past the last layer of a group that it has
// is a mistake.
void Program::warn_about_unmatched_pins() const {
  if (runtime_.settings().cpu_only) return;
  for (const Pin& pin : runtime_.pins()) {
    if (std::ranges::any_of(ops_, [&](kit::Op op) { return pin.layers.matches(op->layer); })) continue;
    const auto last =
        std::find_if(ops_.rbegin(), ops_.rend(), [&](kit::Op op) { return pin.layers.names_group_of(op->layer); });
    if (last == ops_.rend()) continue;
    runtime_.warn(fmt::format("{}{}the pin to {} matches no layer: the model's last is {}", pin.origin,
                              pin.origin.empty() ? "" : ": ", pin.backend, (*last)->layer));
  }
}

}  // namespace nopal::host
