// Ops placed on backends and compiled. A program does not change, so any number of executors may share it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "host/placement.h"
#include "plugin-api/kit/bindings.h"

namespace nopal::host {

// Consecutive ops on one backend.
struct CompiledSpan {
  CompiledSpan() = default;
  CompiledSpan(const CompiledSpan&) = delete;
  CompiledSpan& operator=(const CompiledSpan&) = delete;
  ~CompiledSpan();

  const Backend* backend = nullptr;
  std::size_t first_op = 0;
  std::vector<kit::Tensor> inputs;
  std::vector<kit::Tensor> outputs;
  // In the program's own inputs or outputs, or, between two spans, in the executor's memory.
  std::vector<kit::Binding> input_bindings;
  std::vector<kit::Binding> output_bindings;
  npl_span span{};
  npl_program* program = nullptr;
};

struct Schedule {
  Placement placement;
  std::vector<std::unique_ptr<CompiledSpan>> spans;
  std::size_t boundary_bytes = 0;
  std::size_t scratch_bytes = 0;
};

class Program {
 public:
  // `ops` are all or part of a graph, which must outlive the program, as must the runtime. Any tensor that they make
  // may be among the `outputs`.
  Program(const Runtime& runtime, std::span<const kit::Op> ops, std::vector<kit::Tensor> outputs,
          const npl_limits& limits);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  std::span<const kit::Op> ops() const { return ops_; }
  std::span<const kit::Tensor> inputs() const { return inputs_; }
  std::span<const kit::Tensor> outputs() const { return outputs_; }
  const npl_limits& limits() const { return limits_; }

  const Placement& placement(Phase phase) const {
    return phase == Phase::kPrefill ? prefill_.placement : decode_.placement;
  }
  // Where both phases are placed alike, they share one schedule.
  const Schedule& schedule(Phase phase) const {
    return phase == Phase::kDecode && !decode_.spans.empty() ? decode_ : prefill_;
  }

 private:
  void compile(Schedule& schedule) const;

  std::vector<kit::Op> ops_;
  std::vector<kit::Tensor> inputs_;
  std::vector<kit::Tensor> outputs_;
  npl_limits limits_;
  Schedule prefill_;
  Schedule decode_;
};

}  // namespace nopal::host
