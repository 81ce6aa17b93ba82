#include "backends/cpu/program.h"

#include "backends/cpu/stages.h"

namespace nopal::cpu {

void Program::run(const npl_run& run) const {
  const auto list = [&](std::uint32_t kind, const Operand& memory) {
    auto* rows = memory.at<kit::Row>(run);
    return std::span<const kit::Row>(rows, kit::list_rows(run, kind, rows));
  };
  const auto tokens = list(NPL_ROWS_TOKENS, plan_.row_lists[0]), wanted = list(NPL_ROWS_WANTED, plan_.row_lists[1]);
  for (const Stage& stage : plan_.stages) {
    const std::span steps(plan_.steps.data() + stage.first_step, stage.end_step - stage.first_step);
    const Context context{
        backend_.host, backend_.kernels, plan_, run, steps, stage.rows == NPL_ROWS_TOKENS ? tokens : wanted};
    if (context.rows.empty()) continue;
    switch (stage.kind) {
      case Stage::kRows: run_rows(context); break;
      case Stage::kMatmuls: run_matmuls(context); break;
      case Stage::kAttention: run_attention(context); break;
    }
  }
}

}  // namespace nopal::cpu
