#include "plugin-api/kit/ops.h"

#include <algorithm>
#include <unordered_set>

namespace nopal::kit {
namespace {

bool is_known_tensor(Tensor tensor) {
  return (tensor->type == NPL_F32 || tensor->type == NPL_I32) &&
         (tensor->rows == NPL_ROWS_TOKENS || tensor->rows == NPL_ROWS_WANTED);
}

bool is_known_weight(const npl_weight* weight) { return is_valid_format(weight->type, weight->bits); }

bool is_known_state(const npl_state& state) {
  if (state.kind == NPL_STATE_FIXED) return state.type == NPL_F32;
  return state.kind >= NPL_STATE_APPENDED && state.kind <= NPL_STATE_READ_ONLY &&
         (state.type == NPL_F16 || state.type == NPL_I8);
}

}  // namespace

double tolerance(const npl_op& op) {
  const bool uses_int8 = (has_flag(op, kReadsMatrix) && has_codes(op.weights[0]->type)) ||
                         (op.state != nullptr && op.state->type == NPL_I8);
  return uses_int8 ? 0.03 : 0.005;
}

const char* unknown_feature(const npl_op& op) {
  if (op_traits(op.kind).kind == 0) return "unknown op";
  if (op.revision == 0 || op.revision > op_traits(op.kind).last_revision) return "unknown revision of the op";
  if (!std::all_of(op.inputs, op.inputs + op.input_count, is_known_tensor) ||
      !std::all_of(op.outputs, op.outputs + op.output_count, is_known_tensor)) {
    return "unknown kind of tensor";
  }
  if (!std::all_of(op.weights, op.weights + op.weight_count, is_known_weight)) return "unknown type of weight";
  if (op.state != nullptr && !is_known_state(*op.state)) return "unknown kind of state";
  if (op.kind == NPL_OP_ACTIVATION && parameters<npl_activation>(op).function > NPL_TANH) {
    return "unknown activation function";
  }
  return nullptr;
}

std::vector<Tensor> external_inputs(std::span<const Op> ops) {
  std::vector<Tensor> result;
  std::unordered_set<Tensor> known;
  for (const Op op : ops) {
    for (const Tensor input : inputs(*op)) {
      if (known.insert(input).second) result.push_back(input);
    }
    known.insert(op->outputs, op->outputs + op->output_count);
  }
  return result;
}

}  // namespace nopal::kit
