#include "plugin-api/conformance/pipeline.h"

#include <algorithm>

#include "plugin-api/conformance/verdict.h"

namespace nopal::conformance {

Pipeline::Pipeline(const Model& model, const npl_limits& limits, Backend& plugin, Backend& reference, bool taps_all)
    : model_(model),
      plugin_(plugin),
      taps_all_(taps_all),
      limits_(limits),
      struct_growth_(plugin.struct_growth()),
      structs_(struct_growth_) {
  for (const kit::Op op : model.graph.ops()) accepted_.push_back(offer(op, plugin));
  for (std::size_t begin = 0, end = 1; end <= accepted_.size(); ++end) {
    if (end < accepted_.size() && accepted_[end] == accepted_[begin]) continue;
    add_stage(begin, end, accepted_[begin] ? plugin : reference);
    begin = end;
  }
}

bool Pipeline::plugin_runs_op(std::uint32_t kind) const {
  for (std::size_t i = 0; i < accepted_.size(); ++i) {
    if (accepted_[i] && (kind == 0 || model_.graph.ops()[i]->kind == kind)) return true;
  }
  return false;
}

bool Pipeline::offer(kit::Op op, Backend& plugin) {
  const npl_device& device = plugin.device();
  const bool too_deep = op->state != nullptr && device.context_bucket_count > 0 &&
                        limits_.context > device.context_buckets[device.context_bucket_count - 1];
  const bool tapped = op->output_count > 0 && model_.is_tap(op->outputs[0]);
  const std::optional<std::string> reason =
      too_deep ? "beyond the largest context bucket" : plugin.decline_reason(*structs_.op(op), limits_, tapped);
  if (reason) decline_reason_ = text(kit::op_name(op->kind), ": ", *reason);
  return !reason;
}

void Pipeline::add_stage(std::size_t begin, std::size_t end, Backend& backend) {
  const auto ops = model_.graph.ops().subspan(begin, end - begin);
  const std::vector<kit::Tensor> needed_later = kit::external_inputs(model_.graph.ops().subspan(end));
  std::vector<kit::Tensor> inputs = kit::external_inputs(ops), outputs;
  for (const kit::Op op : ops) {
    std::copy_if(op->outputs, op->outputs + op->output_count, std::back_inserter(outputs), [&](kit::Tensor tensor) {
      return taps_all_ || model_.is_output(tensor) || std::count(needed_later.begin(), needed_later.end(), tensor) > 0;
    });
  }
  const npl_span* span = structs_.span(ops, inputs, outputs, limits_, backend.phases(), backend.edge_type());
  Program program = backend.compile(*span);
  stages_.push_back({std::move(inputs), std::move(outputs), ops.size(), accepted_[begin], span, std::move(program)});
}

}  // namespace nopal::conformance
