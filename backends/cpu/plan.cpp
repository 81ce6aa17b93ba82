#include "backends/cpu/plan.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "backends/cpu/backend.h"
#include "backends/cpu/stages.h"
#include "plugin-api/kit/arena.h"
#include "plugin-api/kit/layout.h"

namespace nopal::cpu {
namespace {

static_assert(kBlockRows % kQuantizedRowGroup == 0);

constexpr std::size_t kNone = static_cast<std::size_t>(-1);

struct Buffer {
  std::size_t row_bytes;
  std::size_t rows;
  std::optional<kit::Binding> external;
  std::size_t first_stage = kNone;
  std::size_t last_stage = 0;
};

class Planner {
 public:
  Planner(const npl_span& span, const npl_limits& limits, std::size_t threads, bool with_blocks, Plan& plan)
      : span_(span), limits_(limits), threads_(threads), with_blocks_(with_blocks), plan_(plan) {}

  void add(std::uint32_t index) {
    const npl_op& op = *span_.ops[index];
    const std::uint32_t rows = (op.output_count > 0 ? op.outputs : op.inputs)[0]->rows;
    Uses uses{buffer_of(op.inputs[0]), op.input_count > 1 ? buffer_of(op.inputs[1]) : kNone, kNone, kNone};
    Stage::Kind stage = Stage::kRows;
    Levels levels{};
    if (op.kind == NPL_OP_MATMUL) {
      stage = Stage::kMatmuls;
      if (kit::has_codes(op.weights[0]->type)) {
        levels = *split_levels(*op.weights[0]);
        uses[0] = rounded(index, uses[0]);
      }
    } else if (op.kind == NPL_OP_EXPERT_MATMUL) {
      stage = Stage::kExperts;
      if (kit::has_codes(op.weights[0]->type)) levels = *split_levels(*op.weights[0]);
    } else if (op.kind == NPL_OP_DELTA_RULE) {
      stage = Stage::kDeltaRule;
    } else if (kit::is_attention(op)) {
      stage = is_encoder_attention(op) ? Stage::kEncoderAttention : Stage::kAttention;
    } else if (op.kind == NPL_OP_ROPE) {
      uses[1] = rope_table(index);
    }
    for (std::size_t i = 0; i < op.output_count; ++i) uses[2 + i] = buffer_of(op.outputs[i]);
    append({Step::kOp, index, &op, {}, {}, {}, {}, levels}, uses, stage, rows);
  }

  void place() {
    place_workspaces();
    const std::vector<Operand> operands = place_buffers();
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
    plan_.scratch_bytes = arena_.size();
  }

 private:
  using Uses = std::array<std::size_t, 4>;  // the buffers of a step's operands

  // In use from the first of these passes to the last.
  Operand scratch(std::size_t bytes, std::size_t first = 0, std::size_t last = kNone) {
    return {{kit::Binding::kScratch, arena_.place(bytes, first, last)}};
  }
  Operand scratch_for_each_thread(std::size_t bytes, std::size_t first = 0, std::size_t last = kNone) {
    const std::size_t stride = kit::round_up(bytes, kit::kLineBytes);
    return {scratch(stride * threads_, first, last).binding, 0, stride};
  }

  void place_workspaces() {
    for (Operand& list : plan_.row_lists) list = scratch(limits_.tokens * sizeof(kit::Row));
    std::size_t own = 0, shared = 0;
    for (const kit::Op op : std::span(span_.ops, span_.op_count)) {
      if (op->kind == NPL_OP_MATMUL) own = std::max(own, matmul_workspace_bytes(*op));
      if (op->kind == NPL_OP_ROTATE) own = std::max(own, op->inputs[0]->width * sizeof(float));
      if (op->kind == NPL_OP_DELTA_RULE) own = std::max(own, delta_workspace_bytes(*op));
      if (op->kind == NPL_OP_EXPERT_MATMUL) {
        own = std::max(own, expert_workspace_bytes(*op, limits_));
        shared = std::max(shared, expert_shared_bytes(*op, limits_));
      } else if (is_encoder_attention(*op)) {
        own = std::max(own, encoder_attention_workspace_bytes(*op));
      } else if (kit::is_attention(*op)) {
        shared = std::max(shared, attention_workspace_bytes(*op, limits_));
      }
    }
    plan_.workspace = scratch_for_each_thread(own);
    plan_.shared_workspace = scratch(shared);
  }

  // Buffers were made in the order of their first use, which is the order that an arena wants.
  std::vector<Operand> place_buffers() {
    std::vector<Operand> operands(buffers_.size());
    // Threads are at different stages of a pass, so each has an arena of its own for its block.
    kit::ArenaPlan block_arena;
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      const Buffer& buffer = buffers_[i];
      if (!stays_in_block(buffer)) continue;
      const bool one_row = stays_in_row(buffer);
      operands[i].row_stride = one_row ? 0 : buffer.row_bytes;
      operands[i].binding.index =
          block_arena.place(buffer.row_bytes * (one_row ? 1 : kBlockRows), buffer.first_stage, buffer.last_stage);
    }
    const Operand blocks = scratch_for_each_thread(block_arena.size());
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      const Buffer& buffer = buffers_[i];
      if (buffer.external) {
        operands[i] = {*buffer.external, buffer.row_bytes};
        continue;
      }
      const std::size_t first = pass_of_[buffer.first_stage], last = pass_of_[buffer.last_stage];
      if (stays_in_block(buffer)) {
        operands[i].binding.index += blocks.binding.index;
        operands[i].thread_stride = blocks.thread_stride;
      } else if (stays_in_row(buffer)) {
        operands[i] = scratch_for_each_thread(buffer.row_bytes, first, last);
      } else {
        operands[i] = {scratch(buffer.row_bytes * buffer.rows, first, last).binding, buffer.row_bytes};
      }
    }
    return operands;
  }

  bool stays_in_row(const Buffer& buffer) const {
    return buffer.first_stage == buffer.last_stage && plan_.stages[buffer.first_stage].kind == Stage::kRows;
  }
  bool stays_in_block(const Buffer& buffer) const {
    return !buffer.external && pass_of_[buffer.first_stage] == pass_of_[buffer.last_stage] &&
           plan_.passes[pass_of_[buffer.first_stage]].in_blocks;
  }

  // The buffer for `key`, and whether it is new.
  std::pair<std::size_t, bool> find_or_make(const void* key, Step::Kind kind, const Buffer& buffer) {
    const auto [entry, is_new] = index_.try_emplace({key, kind, buffer.row_bytes}, buffers_.size());
    if (is_new) buffers_.push_back(buffer);
    return {entry->second, is_new};
  }

  std::size_t buffer_of(kit::Tensor tensor) {
    const Buffer buffer{tensor->width * sizeof(float), kit::max_rows(tensor, limits_),
                        kit::external_binding(span_, tensor)};
    return find_or_make(tensor, Step::kOp, buffer).first;
  }

  std::size_t rounded(std::uint32_t index, std::size_t source) {
    const kit::Tensor x = span_.ops[index]->inputs[0];
    const bool is_grouped = span_.ops[index]->weights[0]->type == NPL_GROUPED;
    const Step::Kind kind = is_grouped ? Step::kQuantizeBlocks : Step::kQuantize;
    // A tile of rows may begin at any block, and go past the last row.
    const Buffer buffer{
        matmul_input_bytes(*span_.ops[index]->weights[0]),
        kit::round_up(kit::max_rows(x, limits_) + (with_blocks_ ? kQuantizedRowGroup : 0), kQuantizedRowGroup)};
    const auto [result, is_new] = find_or_make(x, kind, buffer);
    if (is_new) append({kind, index, span_.ops[index]}, {source, kNone, result, kNone}, Stage::kRows, x->rows);
    return result;
  }

  std::size_t rope_table(std::uint32_t index) {
    const npl_op& op = *span_.ops[index];
    const npl_weight& frequencies = *op.weights[0];
    const Buffer buffer{2 * sizeof(float) * frequencies.columns, limits_.tokens};
    // Only token rows are worth sharing; keying the rest by their op keeps the two kinds apart.
    const bool shared = op.inputs[0]->rows == NPL_ROWS_TOKENS;
    const auto [result, is_new] = find_or_make(shared ? frequencies.data : &op, Step::kRopeTable, buffer);
    if (is_new) append({Step::kRopeTable, index, &op}, {kNone, kNone, result, kNone}, Stage::kRows, op.inputs[0]->rows);
    return result;
  }

  bool joins_last_stage(const npl_op& op, Stage::Kind kind, std::uint32_t rows, const Uses& uses) const {
    if (plan_.stages.empty() || plan_.stages.back().kind != kind || plan_.stages.back().rows != rows) return false;
    if (kind == Stage::kExperts) {
      const npl_op& last = *plan_.steps.back().op;
      const npl_weight &ours = *op.weights[0], &theirs = *last.weights[0];
      return std::ranges::equal(kit::inputs(op), kit::inputs(last)) && op.outputs[0]->width == last.outputs[0]->width &&
             ours.type == theirs.type && ours.rows == theirs.rows && ours.columns == theirs.columns;
    }
    if (kind != Stage::kMatmuls) return kind == Stage::kRows;
    const Buffer& x = buffers_[uses[0]];
    return x.first_stage != plan_.stages.size() - 1;
  }

  // A convolution reads other rows than its own, so its input must be finished.
  bool waits_for_last_pass(const Step& step, const Uses& uses) const {
    if (!kit::has_flag(*step.op, kit::kReadsOtherRows)) return false;
    const std::size_t made = buffers_[uses[0]].first_stage;
    return made != kNone && pass_of_[made] == plan_.passes.size() - 1;
  }

  void begin_stage(Stage::Kind kind, std::uint32_t rows, bool waits) {
    const bool in_blocks = with_blocks_ && rows == NPL_ROWS_TOKENS && (kind == Stage::kRows || kind == Stage::kMatmuls);
    if (waits || !in_blocks || plan_.passes.empty() || !plan_.passes.back().in_blocks)
      plan_.passes.push_back({in_blocks, plan_.stages.size(), plan_.stages.size()});
    ++plan_.passes.back().end_stage;
    pass_of_.push_back(plan_.passes.size() - 1);
    const auto index = static_cast<std::uint32_t>(plan_.steps.size());
    plan_.stages.push_back({kind, rows, index, index});
  }

  void append(const Step& step, const Uses& uses, Stage::Kind kind, std::uint32_t rows) {
    const bool waits = waits_for_last_pass(step, uses);
    if (waits || !joins_last_stage(*step.op, kind, rows, uses)) begin_stage(kind, rows, waits);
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
  npl_limits limits_;
  std::size_t threads_;
  bool with_blocks_;
  Plan& plan_;
  kit::ArenaPlan arena_;
  std::vector<std::size_t> pass_of_;  // each stage
  std::vector<Buffer> buffers_;
  // With the bytes of a row, since two weights of different widths may start at one address.
  std::map<std::tuple<const void*, Step::Kind, std::size_t>, std::size_t> index_;
  std::vector<Uses> uses_;
};

}  // namespace

Plan::Plan(const npl_span& span, const npl_limits& limits, std::size_t threads, bool with_blocks) {
  Planner planner(span, limits, threads, with_blocks, *this);
  for (std::uint32_t i = 0; i < span.op_count; ++i) planner.add(i);
  planner.place();
}

}  // namespace nopal::cpu
