#include "host/execution/schedule.h"

#include <algorithm>

#include "plugin-api/kit/arena.h"
#include "plugin-api/kit/half.h"

namespace nopal::host {
namespace {

template <class Items>
std::uint32_t count(const Items& items) {
  return static_cast<std::uint32_t>(items.size());
}

// The limits are part of the compile cache's key, so they say no more about the context than the span depends on.
npl_limits limits_for(const Backend& backend, std::span<const kit::Op> ops, const npl_limits& program_limits) {
  npl_limits limits = backend.clamp(program_limits);
  if (backend.is_cpu()) return limits;
  const auto uses_positions = [](kit::Op op) {
    return op->kind == NPL_OP_ROPE || op->kind == NPL_OP_POSITION_SCALE ||
           (op->state != nullptr && op->state->kind != NPL_STATE_FIXED);
  };
  // Another graph's keys fill the context, so a larger one would only be padding.
  if (std::ranges::any_of(ops,
                          [](kit::Op op) { return op->state != nullptr && op->state->kind == NPL_STATE_READ_ONLY; }))
    return limits;
  const std::span buckets(backend.device().context_buckets, backend.device().context_bucket_count);
  const auto bucket = std::ranges::lower_bound(buckets, limits.context);
  if (std::ranges::none_of(ops, uses_positions)) {
    limits.context = limits.tokens;
  } else if (bucket != buckets.end() && limits.context > program_limits.tokens) {
    limits.context = *bucket;
  }
  return limits;
}

std::uint32_t edge_type_for(const Backend& backend, std::span<const kit::Tensor> inputs,
                            std::span<const kit::Tensor> outputs) {
  // Other text may go beyond the range that calibration saw.
  const auto fits = [](kit::Tensor tensor) { return std::max(-tensor->low, tensor->high) < kit::kMaxHalf / 2; };
  const bool is_half = !backend.is_cpu() && backend.device().edge_type == NPL_F16 &&
                       std::ranges::all_of(inputs, fits) && std::ranges::all_of(outputs, fits);
  return is_half ? NPL_F16 : NPL_F32;
}

std::shared_ptr<CompiledSpan> find_or_compile(const Workload& workload, const SpanChoice& choice,
                                              std::span<const std::size_t> last_use,
                                              std::vector<std::shared_ptr<CompiledSpan>>& compiled) {
  const Backend& backend = *choice.backend;
  const std::span ops = workload.ops.subspan(choice.begin, choice.end - choice.begin);
  for (const auto& span : compiled) {
    const bool has_same_ops = span->ops.data() == ops.data() && span->ops.size() == ops.size();
    if (&span->backend == &backend && has_same_ops && (choice.phases & ~span->span.phases) == 0) return span;
  }
  std::vector<kit::Tensor> outputs;
  for (const kit::Op op : ops) {
    for (const kit::Tensor output : kit::outputs(*op)) {
      if (last_use[output->id] >= choice.end) outputs.push_back(output);
    }
  }
  const Trace::Slice slice(workload.runtime.trace(), "compile",
                           [&] { return fmt::format("{}: compile {}", backend.name(), describe_layers(ops)); });
  return compiled.emplace_back(std::make_shared<CompiledSpan>(workload, choice, std::move(outputs)));
}

}  // namespace

CompiledSpan::CompiledSpan(const Workload& workload, const SpanChoice& choice, std::vector<kit::Tensor> span_outputs)
    : backend(*choice.backend),
      ops(workload.ops.subspan(choice.begin, choice.end - choice.begin)),
      inputs(kit::external_inputs(ops)),
      outputs(std::move(span_outputs)),
      limits(limits_for(backend, ops, workload.limits)),
      span{sizeof span,   ops.data(),     inputs.data(), outputs.data(), count(ops),
           count(inputs), count(outputs), &limits,       choice.phases,  edge_type_for(backend, inputs, outputs)},
      executable(backend.compile(span, workload.storage)) {}

bool CompiledSpan::holds(std::span<const npl_sequence* const> sequences) const {
  const std::uint32_t most = backend.capacity().context;
  if (most == UINT32_MAX) return true;
  return std::ranges::all_of(ops, [&](kit::Op op) {
    if (op->state == nullptr || op->state->kind == NPL_STATE_FIXED) return true;
    return std::ranges::all_of(sequences, [&](const npl_sequence* s) {
      return (op->state->kind == NPL_STATE_READ_ONLY ? s->states[op->state->id]->length : s->position + s->tokens) <=
             most;
    });
  });
}

Schedule make_schedule(const Workload& workload, std::span<const kit::Tensor> inputs, std::span<const SpanChoice> spans,
                       std::vector<std::shared_ptr<CompiledSpan>>& compiled) {
  const std::vector<std::size_t> last_use = last_uses(workload.ops, workload.outputs);
  std::vector<kit::Binding> bindings(last_use.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) bindings[inputs[i]->id] = {kit::Binding::kInput, i};
  for (std::size_t i = 0; i < workload.outputs.size(); ++i)
    bindings[workload.outputs[i]->id] = {kit::Binding::kOutput, i};

  Schedule schedule;
  kit::ArenaPlan boundaries;
  for (const SpanChoice& choice : spans) {
    BoundSpan span{find_or_compile(workload, choice, last_use, compiled), choice.begin};
    for (const kit::Tensor input : span.compiled->inputs) span.inputs.push_back(bindings[input->id]);
    for (const kit::Tensor output : span.compiled->outputs) {
      kit::Binding& binding = bindings[output->id];
      if (binding.place == kit::Binding::kScratch) {
        binding.index = boundaries.place(kit::max_bytes(output, workload.limits), choice.begin, last_use[output->id]);
      }
      span.outputs.push_back(binding);
    }
    schedule.scratch_bytes = std::max<std::size_t>(schedule.scratch_bytes, span.compiled->executable->scratch_bytes);
    schedule.spans.push_back(std::move(span));
  }
  schedule.boundary_bytes = boundaries.size();
  return schedule;
}

std::string describe_layers(std::span<const kit::Op> ops) {
  const std::string_view first = ops.front()->layer, last = ops.back()->layer;
  return first == last ? fmt::format("layer {}", first) : fmt::format("layers {} to {}", first, last);
}

}  // namespace nopal::host
