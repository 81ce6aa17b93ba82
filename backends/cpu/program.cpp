#include "backends/cpu/program.h"

#include "backends/cpu/stages.h"
#include "plugin-api/kit/export.h"
#include "plugin-api/kit/layout.h"

namespace nopal::cpu {
namespace {

// Processing rows in blocks is faster once they exceed the L2 cache, if there are enough rows for every thread.
constexpr std::size_t kMaxSharedTokens = 384, kMinBlockRows = kBlockRows / 2;
// Whole tiles on most tiers.
constexpr std::size_t kBlockRowUnit = 6;

npl_limits with_tokens(npl_limits limits, std::size_t most) {
  limits.tokens = std::min<std::size_t>(limits.tokens, most);
  limits.wanted = std::min(limits.wanted, limits.tokens);
  return limits;
}

void run_stages(Context context, std::span<const Stage> stages) {
  for (const Stage& stage : stages) {
    context.steps = {context.plan.steps.data() + stage.first_step, stage.end_step - stage.first_step};
    switch (stage.kind) {
      case Stage::kRows: run_rows(context); break;
      case Stage::kMatmuls: run_matmuls(context); break;
      case Stage::kAttention: run_attention(context); break;
      case Stage::kEncoderAttention: run_encoder_attention(context); break;
      case Stage::kDeltaRule: run_delta_rule(context); break;
      case Stage::kExperts: run_experts(context); break;
    }
  }
}

// A host that runs every task where it is called, as the thread whose number is at `thread`.
npl_host alone(std::uint32_t* thread) {
  return {.struct_size = sizeof(npl_host),
          .thread_count = 1,
          .context = thread,
          .parallel_for = [](const npl_host* host, std::uint32_t count, npl_task task, void* argument) {
            for (std::uint32_t i = 0; i < count; ++i) task(argument, i, *static_cast<std::uint32_t*>(host->context));
          }};
}

void run_in_blocks(const Context& whole, std::span<const Stage> stages) {
  const std::size_t rows = whole.rows.size(), units = kit::ceil_div(rows, kBlockRowUnit);
  const std::size_t blocks = kit::round_up(kit::ceil_div(units, kBlockRows / kBlockRowUnit), whole.host.thread_count);
  kit::parallel_for(whole.host, blocks, [&](std::size_t block, std::uint32_t thread) {
    const std::size_t first = block * units / blocks * kBlockRowUnit;
    const std::size_t end = std::min(rows, (block + 1) * units / blocks * kBlockRowUnit);
    const npl_host host = alone(&thread);
    npl_run run = whole.run;
    if (thread != 0) run.op_seconds = nullptr;
    run_stages({host, whole.kernels, whole.plan, run, {}, whole.rows.subspan(first, end - first), first}, stages);
  });
}

}  // namespace

Program::Program(const Backend& backend, const npl_span& span)
    : backend_(backend),
      most_shared_tokens_(std::max(kMaxSharedTokens, kMinBlockRows * backend.host.thread_count)),
      shared_(span, with_tokens(*span.limits, most_shared_tokens_), backend.host.thread_count, false) {
  if (span.limits->tokens > most_shared_tokens_)
    in_blocks_.emplace(span, *span.limits, backend.host.thread_count, true);
}

std::size_t Program::scratch_bytes() const {
  return std::max(shared_.scratch_bytes, in_blocks_ ? in_blocks_->scratch_bytes : 0);
}

void Program::run(const npl_run& run) const {
  std::size_t token_count = 0;
  for (const npl_sequence* sequence : std::span(run.sequences, run.sequence_count)) token_count += sequence->tokens;
  const Plan& plan = in_blocks_ && token_count > most_shared_tokens_ ? *in_blocks_ : shared_;
  const auto list = [&](std::uint32_t kind, const Operand& memory) {
    auto* rows = memory.at<kit::Row>(run);
    return std::span<const kit::Row>(rows, kit::list_rows(run, kind, rows));
  };
  const auto tokens = list(NPL_ROWS_TOKENS, plan.row_lists[0]), wanted = list(NPL_ROWS_WANTED, plan.row_lists[1]);
  for (const Pass& pass : plan.passes) {
    const std::span stages(plan.stages.data() + pass.first_stage, pass.end_stage - pass.first_stage);
    const Context context{
        backend_.host, backend_.kernels, plan, run, {}, stages[0].rows == NPL_ROWS_TOKENS ? tokens : wanted};
    if (!context.rows.empty()) (pass.in_blocks ? run_in_blocks(context, stages) : run_stages(context, stages));
  }
}

}  // namespace nopal::cpu
