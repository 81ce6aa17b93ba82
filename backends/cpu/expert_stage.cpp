// Matmuls by expert. The tokens are sorted by expert, so that each chosen matrix is read once and no other is touched.
#include <utility>

#include "backends/cpu/stages.h"
#include "plugin-api/kit/experts.h"
#include "plugin-api/kit/export.h"
#include "plugin-api/kit/layout.h"

namespace nopal::cpu {
namespace {

// The rows of one expert that a task multiplies.
constexpr std::size_t kExpertTaskRows = 128;

// One token's visit to one expert.
struct ExpertUse {
  std::uint32_t row;
  std::uint32_t slot;
};

// The uses of one expert that has any.
struct ExpertRun {
  std::uint32_t expert;
  std::uint32_t first;
  std::uint32_t count;
};

// Offsets in the shared workspace, which begins with the runs.
struct ExpertWorkspace {
  ExpertWorkspace(const npl_op& op, std::size_t rows) {
    const kit::ExpertShape shape(op);
    input_stride = matmul_input_bytes(*op.weights[0]);
    uses = kit::round_up(shape.experts * sizeof(ExpertRun), kit::kLineBytes);
    inputs = uses + kit::round_up(rows * shape.slots * sizeof(ExpertUse), kit::kLineBytes);
    bytes = inputs + (rows * shape.slots + kQuantizedRowGroup) * input_stride;  // a tile may go past the last row
  }

  std::size_t input_stride, uses, inputs, bytes;
};

npl_weight row_range(npl_weight matrix, std::size_t first, std::size_t count) {
  matrix.data =
      static_cast<const std::byte*>(matrix.data) + kit::weight_bytes(matrix.type, matrix.bits, first, matrix.columns);
  if (kit::is_quantized(matrix.type)) matrix.row_scales += first;
  matrix.rows = count;
  return matrix;
}

class ExpertStage {
 public:
  explicit ExpertStage(const Context& context)
      : context_(context),
        first_(context.steps[0]),
        shape_(*first_.op),
        layout_(*first_.op, context.rows.size()),
        memory_(context.plan.shared_workspace.at<std::byte>(context.run)),
        runs_(reinterpret_cast<ExpertRun*>(memory_)),
        uses_(reinterpret_cast<ExpertUse*>(memory_ + layout_.uses)) {}

  void run() {
    const auto [runs, uses] = sort();
    kit::parallel_for(context_.host, uses, [&](std::size_t use, std::size_t) { gather(use); });
    const std::size_t parts = kit::ceil_div(shape_.rows, kExpertTaskRows), steps = context_.steps.size();
    kit::parallel_for(context_.host, runs * steps * parts, [&](std::size_t task, std::size_t thread) {
      multiply(context_.steps[task / parts % steps], runs_[task / parts / steps], task % parts * kExpertTaskRows,
               thread);
    });
  }

 private:
  template <class Visit>
  void for_each_slot(std::size_t row, Visit visit) const {
    kit::for_each_slot({first_.b.at(context_.run, row), shape_.experts}, shape_.slots, visit);
  }

  // A counting sort. Returns the number of runs and that of uses.
  std::pair<std::size_t, std::size_t> sort() {
    for (std::uint32_t expert = 0; expert < shape_.experts; ++expert) runs_[expert] = {expert, 0, 0};
    for (std::size_t row = 0; row < context_.rows.size(); ++row) {
      std::size_t filled = 0;
      for_each_slot(row, [&](std::size_t slot, std::size_t expert) {
        ++runs_[expert].count;
        filled = slot + 1;
      });
      for (const Step& step : context_.steps)
        std::fill_n(step.y.at(context_.run, row) + filled * shape_.rows, (shape_.slots - filled) * shape_.rows, 0.0F);
    }
    std::uint32_t uses = 0;
    for (ExpertRun& run : std::span(runs_, shape_.experts)) {
      run.first = uses;
      uses += std::exchange(run.count, 0);
    }
    for (std::uint32_t row = 0; row < context_.rows.size(); ++row) {
      for_each_slot(row, [&](std::uint32_t slot, std::size_t expert) {
        uses_[runs_[expert].first + runs_[expert].count++] = {row, slot};
      });
    }
    return {std::remove_if(runs_, runs_ + shape_.experts, [](const ExpertRun& run) { return run.count == 0; }) - runs_,
            uses};
  }

  std::byte* input(std::size_t use) const { return memory_ + layout_.inputs + use * layout_.input_stride; }

  void gather(std::size_t use) const {
    const float* x = first_.a.at(context_.run, uses_[use].row) + uses_[use].slot * shape_.slot_stride;
    switch (first_.op->weights[0]->type) {
      case NPL_CODEBOOK:
        return context_.kernels.quantize_row(x, shape_.columns, reinterpret_cast<std::int8_t*>(input(use)));
      case NPL_GROUPED:
        return context_.kernels.quantize_blocks(x, shape_.columns, reinterpret_cast<QuantizedBlock*>(input(use)));
      default: std::copy_n(x, shape_.columns, reinterpret_cast<float*>(input(use)));
    }
  }

  void multiply(const Step& step, const ExpertRun& run, std::size_t first, std::size_t thread) const {
    const npl_weight matrix = row_range(*step.op->weights[0], run.expert * shape_.rows + first,
                                        std::min(kExpertTaskRows, shape_.rows - first));
    auto* workspace = context_.plan.workspace.at<std::byte>(context_.run, 0, thread);
    auto* y = reinterpret_cast<float*>(workspace + matmul_workspace_bytes(*step.op));
    context_.kernels.multiply({&matrix, &step.levels, nullptr, input(run.first), layout_.input_stride, y, run.count}, 0,
                              matrix.rows / kit::kPanelRows, workspace);
    for (const ExpertUse& use : std::span(uses_ + run.first, run.count)) {
      std::copy_n(y, matrix.rows, step.y.at(context_.run, use.row) + use.slot * shape_.rows + first);
      y += matrix.rows;
    }
  }

  const Context& context_;
  const Step& first_;
  const kit::ExpertShape shape_;
  const ExpertWorkspace layout_;
  std::byte* memory_;
  ExpertRun* runs_;
  ExpertUse* uses_;
};

}  // namespace

std::size_t expert_workspace_bytes(const npl_op& op, const npl_limits& limits) {
  return matmul_workspace_bytes(op) + kit::max_rows(op.outputs[0], limits) * kExpertTaskRows * sizeof(float);
}

std::size_t expert_shared_bytes(const npl_op& op, const npl_limits& limits) {
  return ExpertWorkspace(op, kit::max_rows(op.outputs[0], limits)).bytes;
}

void run_experts(const Context& context) {
  OpTimer timer(context.run.op_seconds);
  ExpertStage(context).run();
  const double seconds = timer.lap() / static_cast<double>(context.steps.size());
  for (const Step& step : context.steps) timer.charge(step, seconds);
}

}  // namespace nopal::cpu
