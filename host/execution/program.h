// Ops placed on backends and compiled. Any number of executors may share a program.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "host/execution/backoff.h"
#include "host/execution/schedule.h"
#include "host/safety/weight_files.h"
#include "plugin-api/kit/graph.h"

namespace nopal::host {

// When a backend fails for good, the program replaces its plan.
struct Plan {
  ByPhase<Placement> placements;
  ByPhase<Schedule> schedules;
  Memory::Charge accelerators;
  std::vector<BackendExclusion> exclusions;
  // The plans for steps that must do without one of this plan's backends. The program's mutex guards them.
  mutable std::map<const Backend*, std::shared_ptr<const Plan>> fallbacks;
};

class Program {
 public:
  // `ops` are all or part of a graph, which must outlive the program, as must the runtime. Any tensor that they make
  // may be among the `outputs`.
  Program(const Runtime& runtime, std::span<const kit::Op> ops, std::vector<kit::Tensor> outputs,
          const npl_limits& limits)
      : Program(runtime, nullptr, ops, std::move(outputs), limits) {}
  // Compiles a whole graph. An int8 KV cache becomes half precision if a chosen backend needs that, so no other program
  // or SequenceState may have been made from the graph yet.
  Program(const Runtime& runtime, kit::Graph& graph, std::vector<kit::Tensor> outputs, const npl_limits& limits)
      : Program(runtime, &graph, graph.ops(), std::move(outputs), limits) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Runtime& runtime() const { return runtime_; }
  std::span<const kit::Op> ops() const { return ops_; }
  std::span<const kit::Tensor> inputs() const { return inputs_; }
  std::span<const kit::Tensor> outputs() const { return {outputs_.data(), own_outputs_}; }
  // The matmuls whose inputs are passed to Settings::on_matmul_input. An input that is not already an input or output
  // of the program becomes a tap: an extra output, whose memory the executor provides.
  std::span<const kit::Op> watched() const { return watched_; }
  std::span<const kit::Tensor> taps() const { return std::span(outputs_).subspan(own_outputs_); }
  const npl_limits& limits() const { return limits_; }
  // Of an executor's scratch, and of buffers for the inputs and outputs, at the limits.
  std::uint64_t working_bytes() const;
  // Of one sequence's state, at the limits.
  std::uint64_t state_bytes() const;
  const WeightFiles& weight_files() const { return weight_files_; }

  std::shared_ptr<const Plan> plan() const;
  Placement placement(Phase phase) const { return plan()->placements[phase]; }
  // The backends that have failed and are excluded from the plan.
  std::vector<BackendExclusion> exclusions() const;

  // These two throw if there is no other way, or if the settings forbid one.
  // Plans again: without the backend, or with less on it if it ran out of memory. `failed` is the last share of the
  // plan that the caller has, so that the device's memory can be freed first.
  void recover(const BackendFailure& failure, std::shared_ptr<const Plan> failed) const;
  // The plan for a step that cannot use one of `plan`'s backends. It is made once, and only then is `reason` called.
  std::shared_ptr<const Plan> without(const Plan& plan, const Backend& backend,
                                      const std::function<std::string()>& reason) const;
  Backoff& backoff(const Backend& backend) const { return backoffs_.at(&backend); }

 private:
  using Spans = std::vector<std::shared_ptr<CompiledSpan>>;

  Program(const Runtime& runtime, kit::Graph* graph, std::span<const kit::Op> ops, std::vector<kit::Tensor> outputs,
          const npl_limits& limits);
  void replan(std::vector<BackendExclusion> exclusions, kit::Graph* graph, Spans compiled) const;
  std::shared_ptr<Plan> make_plan(std::vector<BackendExclusion> exclusions, kit::Graph* graph, Spans compiled,
                                  const Storage& storage) const;
  void fill(Plan& plan, kit::Graph* graph, Spans& compiled, const Storage& storage) const;
  bool lower_memory_cap(const BackendFailure& failure, const Plan& plan) const;
  void record_layers(ArtifactWriter& writer) const;
  void watch_matmuls();
  void warn_about_unmatched_pins() const;

  const Runtime& runtime_;
  std::vector<kit::Op> ops_;
  WeightFiles weight_files_;
  std::vector<kit::Tensor> inputs_;
  std::vector<kit::Tensor> outputs_;
  std::size_t own_outputs_;
  std::vector<kit::Op> watched_;
  npl_limits limits_;
  mutable std::map<const Backend*, Backoff> backoffs_;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Plan> plan_;  // null after a failed attempt to fit a smaller memory cap
  mutable std::vector<BackendExclusion> exclusions_;
  mutable std::vector<MemoryCap> caps_;
  mutable std::vector<std::string> warnings_;  // that were given
};

}  // namespace nopal::host
