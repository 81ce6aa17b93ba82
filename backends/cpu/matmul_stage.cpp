#include "backends/cpu/stages.h"
#include "plugin-api/kit/export.h"
#include "plugin-api/kit/layout.h"

namespace nopal::cpu {
namespace {

// Multiply-adds in one task: enough to hide the cost of claiming it, and few enough that the threads finish together.
constexpr std::size_t kTaskProducts = 24576;
// From this many on, a kernel may gain from having several panels.
constexpr std::size_t kManyTokens = 20;

std::size_t panels_of(const Step& step) { return kit::ceil_div(step.op->weights[0]->rows, kit::kPanelRows); }

}  // namespace

std::size_t matmul_workspace_bytes(const npl_op& op) {
  return kit::is_quantized(op.weights[0]->type)
             ? kit::round_up(op.weights[0]->columns, kQuantizedRowAlignment) * kit::kPanelRows * kMaxPanelsAtOnce
             : 0;
}

std::size_t matmul_input_bytes(const npl_weight& matrix) {
  if (matrix.type == NPL_GROUPED) return kit::ceil_div(matrix.columns, kit::kBlockColumns) * sizeof(QuantizedBlock);
  if (matrix.type == NPL_CODEBOOK) return kit::round_up(matrix.columns, kQuantizedRowAlignment) + kit::kLineBytes;
  return matrix.columns * sizeof(float);
}

void run_matmuls(const Context& context) {
  OpTimer timer(context.run.op_seconds);
  const std::size_t tokens = context.rows.size();
  const std::size_t per_task =
      std::max<std::size_t>(tokens < kManyTokens ? 1 : kMaxPanelsAtOnce,
                            kTaskProducts / (context.steps[0].op->weights[0]->columns * kit::kPanelRows * tokens));
  std::size_t panels = 0;
  for (const Step& step : context.steps) panels += panels_of(step);

  // Captured by value, so that another core fetches one line of this stack and not a chain of them.
  const auto multiply = [&kernels = context.kernels, &plan = context.plan, &run = context.run, steps = context.steps,
                         first_row = context.first_row, tokens, per_task](std::size_t task, std::size_t thread) {
    // The stage's panels are numbered through all its matrices.
    const std::size_t first = task * per_task, last = first + per_task;
    std::size_t start = 0;
    for (const Step& step : steps) {
      const std::size_t end = start + panels_of(step);
      if (first < end && last > start) {
        const npl_op& op = *step.op;
        const float* bias = op.weight_count > 1 ? kit::floats(op.weights[1]) : nullptr;
        const Product product{op.weights[0],
                              &step.levels,
                              bias,
                              step.a.in_block(run, first_row, 0, thread),
                              step.a.row_stride,
                              step.y.in_block(run, first_row, 0, thread),
                              tokens};
        kernels.multiply(product, std::max(first, start) - start, std::min(last, end) - start,
                         plan.workspace.at(run, 0, thread));
      }
      start = end;
    }
  };
  kit::parallel_for(context.host, kit::ceil_div(panels, per_task), multiply);

  if (const double seconds = timer.lap(); seconds > 0) {
    for (const Step& step : context.steps)
      timer.charge(step, seconds * static_cast<double>(panels_of(step)) / static_cast<double>(panels));
  }
}

}  // namespace nopal::cpu
