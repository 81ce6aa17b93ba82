#include "plugin-api/conformance/execution.h"

#include <atomic>
#include <chrono>
#include <utility>

#include "plugin-api/conformance/heap.h"
#include "plugin-api/conformance/state.h"
#include "plugin-api/conformance/verdict.h"
#include "plugin-api/kit/half.h"
#include "plugin-api/kit/layout.h"

namespace nopal::conformance {
namespace {

struct Sequence {
  static inline std::atomic<std::uint64_t> last_id = 0;

  std::uint64_t id = ++last_id;
  std::uint32_t end = 0;  // of its last step
  std::deque<GuardedState> states;
};

using States = std::map<std::uint32_t, Sequence>;

void list_rows(const Slice& slice, std::uint32_t last_tokens, std::vector<RowId>& rows) {
  for (std::uint32_t t = slice.tokens - last_tokens; t < slice.tokens; ++t) {
    rows.push_back({slice.sequence, slice.position + t, slice.draft});
  }
}

class StepRun {
 public:
  StepRun(const Pipeline& pipeline, Backend& plugin, const Step& step, States& states, Trace& trace)
      : pipeline_(pipeline), plugin_(plugin), model_(pipeline.model()), step_(step), states_(states), trace_(trace) {}

  void run() {
    for (const Slice& slice : step_.slices) begin_sequence(slice);
    for (const auto& [tensor, fill] : model_.inputs()) make_input(tensor, fill);
    trace_.step_seconds.push_back(0);
    for (const Pipeline::Stage& stage : pipeline_.stages()) run_stage(stage);
    for (const Slice& slice : step_.slices) record_states(slice);
  }

 private:
  std::vector<RowId> rows_of(kit::Tensor tensor) const {
    std::vector<RowId> rows;
    for (const Slice& slice : step_.slices) {
      list_rows(slice, tensor->rows == NPL_ROWS_TOKENS ? slice.tokens : slice.wanted, rows);
    }
    return rows;
  }

  GuardedBuffer& make_buffer(const char* role, kit::Tensor tensor) {
    const std::size_t bytes = rows_of(tensor).size() * tensor->width * sizeof(float);
    return buffers_.try_emplace(tensor, text(role, " ", tensor->name), bytes, model_.guard(), plugin_.allocator(false))
        .first->second;
  }

  void begin_sequence(const Slice& slice) {
    Sequence& sequence = states_[slice.sequence];
    if (std::exchange(sequence.end, slice.position + slice.tokens) > slice.position)
      plugin_.truncate(sequence.id, slice.position);
    std::deque<GuardedState>& states = sequence.states;
    std::vector<const npl_state_memory*>& memories = memories_.emplace_back();
    for (const npl_state& state : model_.graph.states()) {
      if (states.size() == state.id)
        states.emplace_back(state, pipeline_.limits(), model_.guard(), plugin_.allocator(true));
      memories.push_back(structs_.copy(states[state.id].begin(slice)));
    }
    sequences_.push_back(
        structs_.copy(npl_sequence{0, slice.position, slice.tokens, slice.wanted, memories.data(), sequence.id}));
  }

  // A token's input depends only on which token it is, so that schedules can be compared.
  void make_input(kit::Tensor tensor, const Fill& fill) {
    GuardedBuffer& buffer = make_buffer("input", tensor);
    auto* values = buffer.data<float>();
    for (const RowId& row : rows_of(tensor)) {
      Random random{tensor->id, row.sequence, row.position, row.draft};
      fill(random, row.position, {values, tensor->width});
      values += tensor->width;
    }
    buffer.allow(Access::kRead);
    note_range(tensor);
  }

  std::span<float> values_of(kit::Tensor tensor) const {
    return {buffers_.at(tensor).data<float>(), rows_of(tensor).size() * tensor->width};
  }

  void note_range(kit::Tensor tensor) {
    if (tensor->type != NPL_F32) return;
    Range& range = trace_.ranges[tensor->id];
    for (const float value : values_of(tensor)) range = {std::min(range.low, value), std::max(range.high, value)};
  }

  // The buffer that the stage is given for a tensor.
  void* edge_of(const Pipeline::Stage& stage, kit::Tensor tensor, bool is_input) {
    if (stage.span->edge_type != NPL_F16 || tensor->type != NPL_F32) return buffers_.at(tensor).data();
    const std::span values = values_of(tensor);
    GuardedBuffer& halves = halves_.emplace_back(text("half ", tensor->name), values.size() * sizeof(kit::Half),
                                                 model_.guard(), plugin_.allocator(false));
    if (!is_input) return halves.data();
    std::transform(values.begin(), values.end(), halves.data<kit::Half>(), kit::to_half);
    halves.allow(Access::kRead);
    return halves.data();
  }

  void run_stage(const Pipeline::Stage& stage) {
    std::vector<const void*> inputs(stage.inputs.size());
    std::vector<void*> outputs(stage.outputs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = edge_of(stage, stage.inputs[i], true);
    for (const kit::Tensor tensor : stage.outputs) make_buffer("output", tensor);
    for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = edge_of(stage, stage.outputs[i], false);
    const GuardedBuffer scratch("scratch", kit::round_up(stage.program.scratch_bytes, kit::kLineBytes), model_.guard(),
                                plugin_.allocator(false));
    std::vector<double> op_seconds(stage.op_count);
    const bool profiled = trace_.step_seconds.size() % 2 == 0;
    const npl_run* run =
        structs_.copy(npl_run{0, sequences_.data(), static_cast<std::uint32_t>(sequences_.size()), inputs.data(),
                              outputs.data(), scratch.data(), profiled ? op_seconds.data() : nullptr});
    const std::optional<HeapCounts> before = heap_counts();
    const auto start = std::chrono::steady_clock::now();
    stage.program.run(*run);
    if (stage.on_plugin) {
      trace_.step_seconds.back() += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      if (before) trace_.allocations += heap_counts()->allocations - before->allocations;
    }
    for (std::size_t i = 0; stage.span->edge_type == NPL_F16 && i < outputs.size(); ++i) {
      const std::span values = values_of(stage.outputs[i]);
      const auto* halves = static_cast<const kit::Half*>(outputs[i]);
      std::transform(halves, halves + values.size(), values.begin(), kit::from_half);
    }
    for (const kit::Tensor tensor : stage.outputs) record_output(tensor);
  }

  void record_output(kit::Tensor tensor) {
    GuardedBuffer& buffer = buffers_.at(tensor);
    buffer.allow(Access::kRead);
    note_range(tensor);
    const std::vector<RowId> rows = rows_of(tensor);
    if (rows.empty() || !model_.is_output(tensor)) return;
    const float* values = buffer.data<float>();
    trace_.outputs.push_back({tensor->name, rows, {values, values + rows.size() * tensor->width}});
  }

  void record_states(const Slice& slice) {
    for (const npl_state& state : model_.graph.states()) {
      Output written{text("state ", state.id), {}, states_[slice.sequence].states[state.id].finish(slice)};
      list_rows(slice, state.kind == NPL_STATE_FIXED ? 1 : slice.tokens, written.rows);
      if (!written.values.empty()) trace_.outputs.push_back(std::move(written));
    }
  }

  const Pipeline& pipeline_;
  Backend& plugin_;
  const Model& model_;
  const Step& step_;
  States& states_;
  Trace& trace_;
  Structs structs_{pipeline_.struct_growth()};
  std::deque<std::vector<const npl_state_memory*>> memories_;
  std::vector<const npl_sequence*> sequences_;
  std::map<kit::Tensor, GuardedBuffer> buffers_;
  std::deque<GuardedBuffer> halves_;
};

}  // namespace

Trace execute(const Pipeline& pipeline, const Schedule& schedule, const Pipeline* on_reference) {
  Trace trace;
  States states;
  for (const Step& step : schedule) {
    StepRun(step.on_reference && on_reference != nullptr ? *on_reference : pipeline, pipeline.plugin(), step, states,
            trace)
        .run();
  }
  for (const auto& [number, sequence] : states) pipeline.plugin().truncate(sequence.id, 0);
  return trace;
}

}  // namespace nopal::conformance
