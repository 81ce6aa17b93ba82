#include "backends/cpu/stages.h"
#include "plugin-api/kit/export.h"
#include "plugin-api/kit/recurrence.h"

namespace nopal::cpu {
namespace {

using kit::kMaxUndo;

// The chunks are counted from the step's end, so the last one's records are the history that the step must leave.
void run_delta_head(const Context& context, std::size_t first_row, std::size_t head, float* pending) {
  const Step& step = context.steps[0];
  const kit::DeltaLayout layout(*step.op);
  const npl_sequence& sequence = *context.rows[first_row].sequence;
  const npl_state_memory& memory = *sequence.states[step.op->state->id];
  const std::size_t size = layout.record_size();
  const float* source = memory.previous + layout.matrix(head);
  float* target = memory.next + layout.matrix(head);

  for (std::size_t row = 0; row + 1 < kMaxUndo; ++row) {
    if (row + sequence.tokens < kMaxUndo) std::fill_n(memory.next + layout.record(row, head), size, 0.0F);
    const float* record = memory.previous + layout.record(row, head);
    if (record[size - 1] == 0) continue;  // no token forgets exactly nothing
    context.kernels.delta_update(source, record, layout.key_width, layout.value_width, target);
    source = target;
  }
  for (std::size_t done = 0, count = 0; done < sequence.tokens; done += count, source = target) {
    count = (sequence.tokens - done - 1) % kMaxUndo + 1;
    std::copy_n((done == 0 ? memory.previous : memory.next) + layout.record(kMaxUndo - 1, head), size, pending);
    float* records = memory.next + layout.record(kMaxUndo - count, head);
    float strengths[kMaxUndo];
    for (std::size_t t = 0; t < count; ++t) {
      const kit::DeltaGates gates(*step.op, step.b.at(context.run, first_row + done + t), head);
      strengths[t] = gates.strength;
      records[t * layout.row_size() + size - 1] = gates.forgotten;
    }
    const float* x = step.a.at(context.run, first_row + done);
    context.kernels.delta_chunk({layout.key_width, layout.value_width, count, x + layout.query(head),
                                 x + layout.key(head), x + layout.value(head), step.op->inputs[0]->width, strengths,
                                 source, pending, target, done + count == sequence.tokens, records, layout.row_size(),
                                 step.y.at(context.run, first_row + done) + head * layout.value_width,
                                 step.op->outputs[0]->width});
  }
  if (head + 1 == layout.heads)
    std::fill(target + layout.matrix_size(), memory.next + layout.rows() * layout.row_size(), 0.0F);
}

}  // namespace

std::size_t delta_workspace_bytes(const npl_op& op) { return kit::DeltaLayout(op).record_size() * sizeof(float); }

void run_delta_rule(const Context& context) {
  OpTimer timer(context.run.op_seconds);
  const std::size_t heads = kit::DeltaLayout(*context.steps[0].op).heads;
  kit::parallel_for(context.host, context.run.sequence_count * heads, [&](std::size_t task, std::size_t thread) {
    std::size_t first_row = 0;
    for (std::size_t i = 0; i < task / heads; ++i) first_row += context.run.sequences[i]->tokens;
    run_delta_head(context, first_row, task % heads, context.plan.workspace.at(context.run, 0, thread));
  });
  timer.charge(context.steps[0], timer.lap());
}

}  // namespace nopal::cpu
