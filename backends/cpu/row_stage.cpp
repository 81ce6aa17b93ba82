#include <cmath>

#include "backends/cpu/stages.h"
#include "plugin-api/kit/experts.h"
#include "plugin-api/kit/export.h"
#include "plugin-api/kit/weights.h"

namespace nopal::cpu {
namespace {

using kit::floats;
using kit::parameters;

// Neighbouring positions share cache lines in an int8 state, so one thread takes several.
constexpr std::size_t kNeighbouringRows = 4;

void write_rope_table(const npl_weight& frequencies, std::uint32_t position, float* rope_table) {
  for (std::size_t i = 0; i < frequencies.columns; ++i) {
    const float angle = static_cast<float>(position) * floats(&frequencies)[i];
    rope_table[i] = std::cos(angle);
    rope_table[frequencies.columns + i] = std::sin(angle);
  }
}

// In both convolutions, the rows of the sequence's other tokens lie around x.
void causal_conv(const Kernels& kernels, const npl_op& op, const kit::Row& row, const float* x, float* y) {
  const npl_state_memory& memory = *row.sequence->states[op.state->id];
  const std::size_t width = op.state->width, kept = op.state->heads, token = row.position - row.sequence->position;
  const std::size_t reach = op.weights[0]->rows - 1;
  const auto earlier = [&](std::size_t steps) {
    return steps <= token ? x - steps * width : memory.previous + (kept + token - steps) * width;
  };
  for (std::size_t tap = 0; tap <= reach; ++tap)
    kernels.multiply_add(earlier(reach - tap), floats(op.weights[0]) + tap * width, tap == 0 ? nullptr : y, width, y);
  if (token + 1 < row.sequence->tokens) return;
  const std::size_t needed = std::min(kept, reach + row.sequence->tokens);
  float* next = std::fill_n(memory.next, (kept - needed) * width, 0.0F);
  for (std::size_t steps = needed; steps-- > 0;) next = std::copy_n(earlier(steps), width, next);
}

void expert_sum(const Kernels& kernels, const npl_op& op, const float* x, const float* routes, float* y) {
  const std::size_t width = op.outputs[0]->width;
  std::fill_n(y, width, 0.0F);
  kit::for_each_slot(
      {routes, op.inputs[1]->width}, op.inputs[0]->width / width,
      [&](std::size_t slot, std::size_t expert) { kernels.add_scaled(x + slot * width, routes[expert], width, y); });
}

void centered_conv(const Kernels& kernels, const npl_op& op, const kit::Row& row, const float* x, float* y) {
  const npl_weight& taps = *op.weights[0];
  const std::size_t width = taps.columns, reach = taps.rows / 2, token = row.position - row.sequence->position;
  const std::size_t before = std::min(reach, token), after = std::min(reach, row.sequence->tokens - 1 - token);
  for (std::size_t i = 0; i <= before + after; ++i) {
    kernels.multiply_add(x - before * width + i * width, floats(&taps) + (reach - before + i) * width,
                         i == 0 ? nullptr : y, width, y);
  }
}

void run_step(const Context& context, const Step& step, std::size_t index, std::size_t thread) {
  const Kernels& kernels = context.kernels;
  const npl_op& op = *step.op;
  const kit::Row& row = context.rows[index];
  const std::size_t width = op.inputs[0]->width;
  const float* a = context.at(step.a, op.kind == NPL_OP_PICK ? row.token : index, thread);
  const float* b = context.at(step.b, index, thread);
  float* y = context.at(step.y, index, thread);

  if (step.kind == Step::kQuantize) return kernels.quantize_row(a, width, reinterpret_cast<std::int8_t*>(y));
  if (step.kind == Step::kQuantizeBlocks)
    return kernels.quantize_blocks(a, width, reinterpret_cast<QuantizedBlock*>(y));
  if (step.kind == Step::kRopeTable) return write_rope_table(*op.weights[0], row.position, y);
  switch (op.kind) {
    case NPL_OP_EMBED: return kit::read_row(*op.weights[0], *reinterpret_cast<const std::int32_t*>(a), y);
    case NPL_OP_RMS_NORM:
      for (std::size_t start = 0, length = op.weights[0]->columns; start < width; start += length) {
        kernels.rms_norm(a + start, floats(op.weights[0]), parameters<npl_norm>(op).epsilon, length, y + start);
      }
      return;
    case NPL_OP_LAYER_NORM:
      return kernels.layer_norm(a, floats(op.weights[0]), floats(op.weights[1]), parameters<npl_norm>(op).epsilon,
                                width, y);
    case NPL_OP_AFFINE:
      return kernels.multiply_add(a, floats(op.weights[0]), op.weight_count > 1 ? floats(op.weights[1]) : nullptr,
                                  width, y);
    case NPL_OP_ROTATE: {
      const std::size_t blocks = op.weights[1]->rows, length = op.weights[0]->columns;
      const Rotation rotation{floats(op.weights[0]), floats(op.weights[1]), blocks, length / blocks,
                              parameters<npl_rotate>(op).transposed != 0};
      for (std::size_t start = 0; start < width; start += length)
        kernels.rotate(rotation, a + start, context.plan.workspace.at(context.run, 0, thread), y + start);
      return;
    }
    case NPL_OP_ROPE: return kernels.rope(a, b, op.weights[0]->columns, width, y);
    case NPL_OP_STORE_KV: return kernels.store_kv(*op.state, *row.sequence->states[op.state->id], row.position, a, b);
    case NPL_OP_ADD: return kernels.add(a, b, width, y);
    case NPL_OP_ACTIVATION:
      return kernels.activation(parameters<npl_activation>(op).function, a, op.input_count > 1 ? b : nullptr, width, y);
    case NPL_OP_PICK: std::copy_n(a, width, y); return;
    case NPL_OP_SLICE: std::copy_n(a + parameters<npl_slice>(op).first, op.outputs[0]->width, y); return;
    case NPL_OP_CONCAT: std::copy_n(b, op.inputs[1]->width, std::copy_n(a, width, y)); return;
    case NPL_OP_CAUSAL_CONV: return causal_conv(kernels, op, row, a, y);
    case NPL_OP_CENTERED_CONV: return centered_conv(kernels, op, row, a, y);
    case NPL_OP_REPEAT:
      for (std::size_t i = 0, times = op.outputs[0]->width / width; i < width; ++i)
        std::fill_n(y + i * times, times, a[i]);
      return;
    case NPL_OP_POSITION_SCALE: {
      const std::uint32_t period = row.position / parameters<npl_position_scale>(op).period;
      return kernels.scale(a, floats(op.weights[0])[std::min(period, op.weights[0]->columns - 1)], width, y);
    }
    case NPL_OP_ROUTE: return kit::route(op, a, y);
    case NPL_OP_EXPERT_SUM: return expert_sum(kernels, op, a, b, y);
    case NPL_OP_CLAMP: return kernels.clamp(a, floats(op.weights[0])[0], floats(op.weights[0])[1], width, y);
    case NPL_OP_ROPE_TABLE: return kernels.rope(a, b, op.inputs[1]->width / 2, width, y);
    default: return;
  }
}

}  // namespace

bool has_row_kernel(const npl_op& op) {
  constexpr std::uint32_t kKinds[] = {
      NPL_OP_EMBED,          NPL_OP_RMS_NORM, NPL_OP_LAYER_NORM,  NPL_OP_AFFINE,        NPL_OP_ROTATE,
      NPL_OP_ROPE,           NPL_OP_STORE_KV, NPL_OP_ADD,         NPL_OP_ACTIVATION,    NPL_OP_PICK,
      NPL_OP_SLICE,          NPL_OP_CONCAT,   NPL_OP_CAUSAL_CONV, NPL_OP_CENTERED_CONV, NPL_OP_REPEAT,
      NPL_OP_POSITION_SCALE, NPL_OP_ROUTE,    NPL_OP_EXPERT_SUM,  NPL_OP_CLAMP,         NPL_OP_ROPE_TABLE};
  return std::ranges::count(kKinds, op.kind) > 0;
}

void run_rows(const Context& context) {
  const std::size_t rows = context.rows.size();
  const std::size_t per_task = std::clamp<std::size_t>(rows / context.host.thread_count, 1, kNeighbouringRows);
  kit::parallel_for(context.host, (rows + per_task - 1) / per_task, [&](std::size_t task, std::size_t thread) {
    // Thread 0 is busy for the whole stage, so only its time is recorded.
    OpTimer timer(thread == 0 ? context.run.op_seconds : nullptr);
    for (std::size_t row = task * per_task; row < std::min(rows, (task + 1) * per_task); ++row) {
      for (const Step& step : context.steps) {
        run_step(context, step, row, thread);
        timer.charge(step, timer.lap());
      }
    }
  });
}

}  // namespace nopal::cpu
