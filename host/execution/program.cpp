#include "host/execution/program.h"

#include <algorithm>

#include "host/execution/state.h"
#include "host/placement/measure.h"
#include "host/placement/offers.h"
#include "host/safety/cross_check.h"

namespace nopal::host {
namespace {

std::vector<std::shared_ptr<CompiledSpan>> compiled_spans(const Plan& plan) {
  std::vector<std::shared_ptr<CompiledSpan>> spans;
  for (const Phase phase : kPhases) {
    for (const BoundSpan& span : plan.schedules[phase].spans) spans.push_back(span.compiled);
  }
  return spans;
}

}  // namespace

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
  for (const Backend* backend : runtime.backends()) backoffs_.try_emplace(backend);
  replan(failed_earlier_checks(runtime, ops_), graph, {});
  if (runtime.artifact_writer()) record_layers(*runtime.artifact_writer());
}

std::shared_ptr<const Plan> Program::plan() const {
  const std::lock_guard lock(mutex_);
  if (!plan_) replan(exclusions_, nullptr, {});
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

void Program::recover(const BackendFailure& failure, std::shared_ptr<const Plan> failed) const {
  weight_files_.require_intact();
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(exclusions_, failure.backend, &BackendExclusion::backend) > 0)
    return;  // another executor has already replanned
  if (lower_memory_cap(failure, *failed)) {
    failed = plan_ = nullptr;
    return;
  }
  std::vector<BackendExclusion> exclusions = exclusions_;
  exclusions.push_back({failure.backend, failure.reason});
  replan(std::move(exclusions), nullptr, compiled_spans(plan_ ? *plan_ : *failed));
}

std::shared_ptr<const Plan> Program::without(const Plan& plan, const Backend& backend,
                                             const std::function<std::string()>& reason) const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Plan>& fallback = plan.fallbacks[&backend];
  if (fallback) return fallback;
  std::vector<BackendExclusion> exclusions = plan.exclusions;
  exclusions.push_back({&backend, reason()});
  return fallback = make_plan(std::move(exclusions), nullptr, compiled_spans(plan), {});
}

// Changes the plan only if it succeeds.
void Program::replan(std::vector<BackendExclusion> exclusions, kit::Graph* graph, Spans compiled) const {
  for (const BackendExclusion& exclusion : std::span(exclusions).subspan(exclusions_.size()))
    runtime_.health().record_failure(*exclusion.backend, exclusion.reason);
  plan_ = make_plan(std::move(exclusions), graph, std::move(compiled), {.writer = runtime_.artifact_writer()});
  for (const BackendExclusion& exclusion : std::span(plan_->exclusions).subspan(exclusions_.size())) {
    runtime_.warn(
        fmt::format("going on without the {} backend, which {}", exclusion.backend->name(), exclusion.reason));
  }
  exclusions_ = plan_->exclusions;
  for (const Phase phase : kPhases) {
    for (const std::string& warning : plan_->placements[phase].warnings) {
      if (std::ranges::count(warnings_, warning) == 0) runtime_.warn(warnings_.emplace_back(warning));
    }
  }
}

// Backends that fail meanwhile join the exclusions.
std::shared_ptr<Plan> Program::make_plan(std::vector<BackendExclusion> exclusions, kit::Graph* graph, Spans compiled,
                                         const Storage& storage) const {
  const auto first_states =
      graph != nullptr ? std::vector(graph->states().begin(), graph->states().end()) : std::vector<npl_state>();
  for (;;) {
    auto plan = std::make_shared<Plan>();
    plan->exclusions = exclusions;
    try {
      fill(*plan, graph, compiled, storage);
      weight_files_.require_intact();
      return plan;
    } catch (const BackendFailure& failure) {
      weight_files_.require_intact();
      if (!lower_memory_cap(failure, *plan)) {
        runtime_.health().record_failure(*failure.backend, failure.reason);
        exclusions.push_back({failure.backend, failure.reason});
      }
      std::erase_if(compiled, [&](const auto& span) { return graph != nullptr || &span->backend == failure.backend; });
      for (const npl_state& state : first_states) graph->set_state_type(state.id, state.type);
    }
  }
}

void Program::fill(Plan& plan, kit::Graph* graph, Spans& compiled, const Storage& storage) const {
  const Trace::Slice slice(runtime_.trace(), "plan", [] { return "place and compile"; });
  Workload workload{runtime_,         ops_,  outputs_, limits_, plan.exclusions, runtime_.settings().cpu_only,
                    graph != nullptr, caps_, storage};
  plan.placements = place(workload, collect_measured_offers(workload));
  if (!plan.placements.prefill.half_states.empty() || !plan.placements.decode.half_states.empty()) {
    for (const Phase phase : kPhases) {
      for (const std::uint32_t id : plan.placements[phase].half_states) graph->set_state_type(id, NPL_F16);
    }
    // The other backends of those layers have yet to accept the new type.
    workload.may_change_state = false;
    plan.placements = place(workload, collect_offers(workload));
  }
  for (const Phase phase : kPhases)
    plan.schedules[phase] = make_schedule(workload, inputs_, plan.placements[phase].spans, compiled);

  std::uint64_t run_bytes = 0;
  for (const auto& span : compiled_spans(plan)) {
    if (span->executable->run) run_bytes = std::max<std::uint64_t>(run_bytes, span->executable->run->memory_bytes());
  }
  // The phases mostly share their spans.
  plan.accelerators = {runtime_.memory(), run_bytes + std::max(plan.placements.prefill.accelerator_bytes,
                                                               plan.placements.decode.accelerator_bytes)};
}

// False if the failure is of another kind, or if there is nothing to take off the backend.
bool Program::lower_memory_cap(const BackendFailure& failure, const Plan& plan) const {
  std::uint64_t taken = 0;
  for (const Phase phase : kPhases) {
    const auto& memory = plan.placements[phase].memory_taken;
    if (const auto found = memory.find(failure.backend); found != memory.end()) taken += found->second;
  }
  if (failure.cause != BackendFailure::kOutOfMemory || taken == 0) return false;
  auto cap = std::ranges::find(caps_, failure.backend, &MemoryCap::backend);
  if (cap == caps_.end()) cap = caps_.insert(cap, {failure.backend, taken});
  cap->bytes = std::min(cap->bytes, taken / 3 * 2);
  runtime_.health().record_failure(*failure.backend, failure.reason);
  runtime_.warn(fmt::format("{}; it now gets at most {:.4g} MB of this model", failure.what(),
                            static_cast<double>(cap->bytes) / 1e6));
  return true;
}

void Program::record_layers(ArtifactWriter& writer) const {
  std::map<const Backend*, std::vector<std::byte>> phases;
  for (const Phase phase : kPhases) {
    const std::vector<LayerChoice>& layers = plan_->placements[phase].layers;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (layers[i].backend->is_cpu()) continue;
      phases.try_emplace(layers[i].backend, layers.size()).first->second[i] |= static_cast<std::byte>(flag_of(phase));
    }
  }
  for (const auto& [backend, bytes] : phases) writer.add(compiled_layers_key(*backend, ops_), bytes);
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
