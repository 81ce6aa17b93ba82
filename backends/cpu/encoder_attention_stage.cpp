#include "backends/cpu/stages.h"
#include "plugin-api/kit/export.h"
#include "plugin-api/kit/layout.h"

namespace nopal::cpu {

bool is_encoder_attention(const npl_op& op) {
  return op.kind == NPL_OP_ATTENTION && op.output_count == 1 && op.state->kind == NPL_STATE_APPENDED &&
         op.state->type == NPL_I8 && kit::parameters<npl_attention>(op).causal == 0;
}

std::size_t encoder_attention_workspace_bytes(const npl_op& op) {
  return (2 * kChunkPositions + kMaxBlockQueries) * op.state->width * sizeof(std::int16_t);
}

// A thread gets all the heads of its rows, since it probably made their queries, and will use their results.
void run_encoder_attention(const Context& context) {
  OpTimer timer(context.run.op_seconds);
  const Step& step = context.steps[0];
  const npl_state& state = *step.op->state;
  const std::size_t stride = step.op->inputs[0]->width, heads = stride / state.width, rows = context.rows.size();
  const float scale = kit::parameters<npl_attention>(*step.op).scale;
  const std::size_t blocks = kit::ceil_div(rows, kMaxBlockQueries);
  kit::parallel_for(context.host, blocks * heads, [&](std::size_t task, std::size_t thread) {
    const std::size_t head = task % heads, end = std::min(rows, (task / heads + 1) * kMaxBlockQueries);
    for (std::size_t first = task / heads * kMaxBlockQueries, count = 0; first < end; first += count) {
      const npl_sequence& sequence = *context.rows[first].sequence;
      const std::size_t positions = sequence.position + sequence.tokens;
      count = std::min(end - first, positions - context.rows[first].position);
      context.kernels.attend_block({&state, sequence.states[state.id], head / (heads / state.heads), positions, scale,
                                    step.a.at(context.run, first) + head * state.width,
                                    step.y.at(context.run, first) + head * state.width, stride, count},
                                   context.plan.workspace.at(context.run, 0, thread));
    }
  });
  timer.charge(step, timer.lap());
}

}  // namespace nopal::cpu
