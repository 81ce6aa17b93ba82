#include "backends/cpu/plan.h"

#include <algorithm>
#include <map>

#include "backends/cpu/backend.h"
#include "backends/cpu/stages.h"
#include "plugin-api/kit/arena.h"
#include "plugin-api/kit/layout.h"

namespace nopal::cpu {
namespace {

constexpr std::size_t kNone = static_cast<std::size_t>(-1);

bool is_convolution(const npl_op& op) { return op.kind == NPL_OP_CAUSAL_CONV || op.kind == NPL_OP_CENTERED_CONV; }

struct Buffer {
  std::size_t row_bytes;
  std::size_t rows;
  std::optional<kit::Binding> external;
  std::size_t first_stage = kNone;
  std::size_t last_stage = 0;
};

class Planner {
 public:
  Planner(const npl_span& span, std::size_t threads, Plan& plan) : span_(span), threads_(threads), plan_(plan) {}

  void add(std::uint32_t index) {
    const npl_op& op = *span_.ops[index];
    const std::uint32_t rows = (op.output_count > 0 ? op.outputs : op.inputs)[0]->rows;
    Uses uses{buffer_of(op.inputs[0]), op.input_count > 1 ? buffer_of(op.inputs[1]) : kNone, kNone, kNone};
    Stage::Kind stage = Stage::kRows;
    Levels levels{};
    if (op.kind == NPL_OP_MATMUL) {
      stage = Stage::kMatmuls;
      if (op.weights[0]->type == NPL_CODEBOOK) {
        levels = *split_levels(*op.weights[0]);
        uses[0] = rounded(index, uses[0]);
      }
    } else if (kit::is_attention(op)) {
      stage = Stage::kAttention;
    } else if (op.kind == NPL_OP_ROPE) {
      uses[1] = turns(index);
    }
    for (std::size_t i = 0; i < op.output_count; ++i) uses[2 + i] = buffer_of(op.outputs[i]);
    append({Step::kOp, index, &op, {}, {}, {}, {}, levels}, uses, stage, rows);
  }

  void place() {
    kit::ArenaPlan arena;
    const auto scratch = [&](std::size_t bytes, std::size_t copies, std::size_t first, std::size_t last) {
      const std::size_t stride = kit::round_up(bytes, kit::kLineBytes);
      return Operand{{kit::Binding::kScratch, arena.place(stride * copies, first, last)}, 0, stride};
    };
    for (Operand& list : plan_.row_lists) list = scratch(span_.limits->tokens * sizeof(kit::Row), 1, 0, kNone);
    std::size_t workspace = 0, shared_workspace = 0;
    for (const kit::Op op : std::span(span_.ops, span_.op_count)) {
      if (op->kind == NPL_OP_MATMUL) workspace = std::max(workspace, matmul_workspace_bytes(*op));
      if (op->kind == NPL_OP_ROTATE) workspace = std::max(workspace, op->inputs[0]->width * sizeof(float));
      if (kit::is_attention(*op))
        shared_workspace = std::max(shared_workspace, attention_workspace_bytes(*op, *span_.limits));
    }
    plan_.workspace = scratch(workspace, threads_, 0, kNone);
    plan_.shared_workspace = scratch(shared_workspace, 1, 0, kNone);

    // Buffers were made in the order of their first use, which is the order that the arena wants.
    std::vector<Operand> operands;
    operands.reserve(buffers_.size());
    for (const Buffer& buffer : buffers_) {
      const std::size_t row_stride = buffer.row_bytes;
      if (buffer.external) {
        operands.push_back({*buffer.external, row_stride, 0});
      } else if (buffer.first_stage == buffer.last_stage && plan_.stages[buffer.first_stage].kind == Stage::kRows) {
        operands.push_back(scratch(buffer.row_bytes, threads_, buffer.first_stage, buffer.last_stage));
      } else {
        operands.push_back(
            {scratch(buffer.row_bytes * buffer.rows, 1, buffer.first_stage, buffer.last_stage).binding, row_stride, 0});
      }
    }
    for (std::size_t i = 0; i < plan_.steps.size(); ++i) {
      Step& step = plan_.steps[i];
      const auto operand = [&](std::size_t use) {
        return uses_[i][use] == kNone ? Operand{} : operands[uses_[i][use]];
      };
      step.a = operand(0);
      step.b = operand(1);
      step.y = operand(2);
      step.probabilities = operand(3);
    }
    plan_.scratch_bytes = arena.size();
  }

 private:
  using Uses = std::array<std::size_t, 4>;  // the buffers of a step's operands

  // The buffer for `key`, and whether it is new.
  std::pair<std::size_t, bool> find_or_make(const void* key, Step::Kind kind, const Buffer& buffer) {
    const auto [entry, is_new] = index_.try_emplace({key, kind}, buffers_.size());
    if (is_new) buffers_.push_back(buffer);
    return {entry->second, is_new};
  }

  std::size_t buffer_of(kit::Tensor tensor) {
    const Buffer buffer{tensor->width * sizeof(float), kit::max_rows(tensor, *span_.limits),
                        kit::external_binding(span_, tensor)};
    return find_or_make(tensor, Step::kOp, buffer).first;
  }

  std::size_t rounded(std::uint32_t index, std::size_t source) {
    const kit::Tensor x = span_.ops[index]->inputs[0];
    const Buffer buffer{kit::round_up(x->width, kRoundedAlignment) + kit::kLineBytes,
                        kit::round_up(kit::max_rows(x, *span_.limits), kRoundedRowGroup)};
    const auto [result, is_new] = find_or_make(x, Step::kRound, buffer);
    if (is_new) append({Step::kRound, index, span_.ops[index]}, {source, kNone, result, kNone}, Stage::kRows, x->rows);
    return result;
  }

  std::size_t turns(std::uint32_t index) {
    const npl_op& op = *span_.ops[index];
    const npl_weight& frequencies = *op.weights[0];
    const Buffer buffer{2 * sizeof(float) * frequencies.columns, span_.limits->tokens};
    // Only token rows are worth sharing; keying the rest by their op keeps the two kinds apart.
    const bool shared = op.inputs[0]->rows == NPL_ROWS_TOKENS;
    const auto [result, is_new] = find_or_make(shared ? frequencies.data : &op, Step::kTurns, buffer);
    if (is_new) append({Step::kTurns, index, &op}, {kNone, kNone, result, kNone}, Stage::kRows, op.inputs[0]->rows);
    return result;
  }

  bool joins_last_stage(const Step& step, Stage::Kind kind, std::uint32_t rows, const Uses& uses) const {
    if (plan_.stages.empty() || plan_.stages.back().kind != kind || plan_.stages.back().rows != rows) return false;
    if (kind == Stage::kAttention) return false;
    const bool needs_all_rows = kind == Stage::kMatmuls || is_convolution(*step.op);
    return !needs_all_rows || buffers_[uses[0]].first_stage != plan_.stages.size() - 1;
  }

  void append(const Step& step, const Uses& uses, Stage::Kind kind, std::uint32_t rows) {
    const auto index = static_cast<std::uint32_t>(plan_.steps.size());
    if (!joins_last_stage(step, kind, rows, uses)) plan_.stages.push_back({kind, rows, index, index});
    ++plan_.stages.back().end_step;
    plan_.steps.push_back(step);
    uses_.push_back(uses);
    const std::size_t stage = plan_.stages.size() - 1;
    for (const std::size_t made : {uses[2], uses[3]}) {
      if (made != kNone) buffers_[made].first_stage = stage;
    }
    for (const std::size_t use : uses) {
      if (use != kNone) buffers_[use].last_stage = stage;
    }
  }

  const npl_span& span_;
  std::size_t threads_;
  Plan& plan_;
  std::vector<Buffer> buffers_;
  std::map<std::pair<const void*, Step::Kind>, std::size_t> index_;
  std::vector<Uses> uses_;
};

}  // namespace

Plan::Plan(const npl_span& span, std::size_t threads) {
  Planner planner(span, threads, *this);
  for (std::uint32_t i = 0; i < span.op_count; ++i) planner.add(i);
  planner.place();
}

}  // namespace nopal::cpu
