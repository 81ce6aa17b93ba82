#include "host/program.h"

#include <algorithm>
#include <unordered_map>

#include "plugin-api/kit/arena.h"

namespace nopal::host {

CompiledSpan::~CompiledSpan() {
  if (program != nullptr) backend->release(program);
}

Program::Program(const Runtime& runtime, std::span<const kit::Op> ops, std::vector<kit::Tensor> outputs,
                 const npl_limits& limits)
    : ops_(ops.begin(), ops.end()), inputs_(kit::external_inputs(ops)), outputs_(std::move(outputs)), limits_(limits) {
  prefill_.placement = place(runtime, ops_, outputs_, limits_, Phase::kPrefill);
  decode_.placement = place(runtime, ops_, outputs_, limits_, Phase::kDecode);
  compile(prefill_);
  if (decode_.placement.backend_of_op != prefill_.placement.backend_of_op) compile(decode_);
}

void Program::compile(Schedule& schedule) const {
  std::unordered_map<kit::Tensor, kit::Binding> bindings;
  for (std::size_t i = 0; i < inputs_.size(); ++i) bindings[inputs_[i]] = {kit::Binding::kInput, i};
  for (std::size_t i = 0; i < outputs_.size(); ++i) bindings[outputs_[i]] = {kit::Binding::kOutput, i};
  std::unordered_map<kit::Tensor, std::size_t> last_use;
  for (std::size_t i = 0; i < ops_.size(); ++i) {
    for (const kit::Tensor input : kit::inputs(*ops_[i])) last_use[input] = i;
  }

  kit::ArenaPlan boundaries;
  const std::vector<const Backend*>& backends = schedule.placement.backend_of_op;
  for (std::size_t begin = 0, end = 0; begin < ops_.size(); begin = end) {
    while (end < ops_.size() && backends[end] == backends[begin]) ++end;
    const std::span ops(ops_.data() + begin, end - begin);
    CompiledSpan& span = *schedule.spans.emplace_back(std::make_unique<CompiledSpan>());
    span.backend = backends[begin];
    span.first_op = begin;
    span.inputs = kit::external_inputs(ops);
    for (const kit::Tensor input : span.inputs) span.input_bindings.push_back(bindings.at(input));
    for (const kit::Op op : ops) {
      for (const kit::Tensor output : kit::outputs(*op)) {
        if (!bindings.contains(output)) {
          if (last_use[output] < end) continue;
          bindings[output].index = boundaries.place(kit::max_bytes(output, limits_), begin, last_use[output]);
        }
        span.outputs.push_back(output);
        span.output_bindings.push_back(bindings[output]);
      }
    }
    const auto count = [](const auto& items) { return static_cast<std::uint32_t>(items.size()); };
    span.span = {sizeof(npl_span), ops.data(),         span.inputs.data(),  span.outputs.data(),
                 count(ops),       count(span.inputs), count(span.outputs), &limits_};
    std::uint64_t scratch_bytes = 0;
    span.program = span.backend->compile(span.span, scratch_bytes);
    schedule.scratch_bytes = std::max<std::size_t>(schedule.scratch_bytes, scratch_bytes);
  }
  schedule.boundary_bytes = boundaries.size();
}

}  // namespace nopal::host
