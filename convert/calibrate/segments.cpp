#include "convert/calibrate/segments.h"

#include <algorithm>

#include "convert/calibrate/statistics.h"

namespace nopal::convert {
namespace {

constexpr std::uint32_t kStepTokens = 132;

// A batch is large enough to pay for packing each matrix, and small enough for its intermediate values.
constexpr std::size_t kBatchTokens = 2048;

bool is_half_matmul(kit::Op op) { return op->kind == NPL_OP_MATMUL && op->weights[0]->type == NPL_F16; }

void multiply(host::ThreadTeam& team, const npl_op& matmul, const View& x, const View& y) {
  const std::vector<float> zeros(y.columns);
  const float* bias = matmul.weight_count > 1 ? kit::floats(matmul.weights[1]) : zeros.data();
  for (std::size_t t = 0; t < y.rows; ++t) std::copy_n(bias, y.columns, &y(t, 0));
  for (const RowBlock block : row_blocks(y.columns, 2 * kMaxBlockRows)) {
    add_product(team, y.column_range(block.first, block.count), x,
                read_rows(*matmul.weights[0], block).view().transposed());
  }
}

}  // namespace

std::vector<kit::Op> ops_between(const kit::Graph& graph, std::size_t begin, std::size_t end) {
  const std::span own = graph.ops().subspan(begin, end - begin);
  std::vector<kit::Op> ops;
  for (const kit::Op op : graph.ops().first(begin)) {
    if (op->kind == NPL_OP_STORE_KV && std::ranges::count(own, op->state, &npl_op::state) > 0) ops.push_back(op);
  }
  ops.insert(ops.end(), own.begin(), own.end());
  return ops;
}

std::vector<kit::Tensor> live_tensors(const kit::Graph& graph, std::size_t cut) {
  std::vector<kit::Tensor> live = kit::external_inputs(ops_between(graph, cut, graph.ops().size()));
  std::sort(live.begin(), live.end(), [](kit::Tensor a, kit::Tensor b) { return a->id < b->id; });
  return live;
}

std::vector<Group> find_groups(const kit::Graph& graph) {
  const std::span ops = graph.ops();
  std::vector<Group> groups;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (!kit::is_matmul(*ops[i])) continue;
    const kit::Tensor x = ops[i]->inputs[0];
    const npl_op* before = i > 0 ? ops[i - 1] : nullptr;
    if (before != nullptr && before->kind == NPL_OP_ROTATE && before->outputs[0] == x) {
      groups.push_back({i - 1, before->inputs[0]});
    } else if (before == nullptr || before->kind != ops[i]->kind || before->inputs[0] != x) {
      groups.push_back({i, x});
    }
    groups.back().matmuls.push_back(ops[i]);
  }
  return groups;
}

std::vector<const npl_weight*> embedding_tables(const kit::Graph& graph) {
  std::vector<const npl_weight*> tables;
  for (const kit::Op op : graph.ops()) {
    if (op->kind == NPL_OP_EMBED) tables.push_back(op->weights[0]);
  }
  return tables;
}

Segment::Segment(const host::Runtime& runtime, const kit::Graph& graph, std::size_t begin, std::size_t end,
                 std::vector<kit::Tensor> outputs, std::uint32_t context, RangeRecorder* ranges)
    : team_(runtime.team()),
      graph_(graph),
      ranges_(ranges),
      inputs_(live_tensors(graph, begin)),
      outputs_(std::move(outputs)) {
  const std::span ops = graph.ops().first(end);
  for (std::size_t first = begin, last = 0; first < end; first = last) {
    last = std::max<std::size_t>(first + 1, std::ranges::find_if(ops.subspan(first), is_half_matmul) - ops.begin());
    if (ranges != nullptr) {  // a step's values of every tensor are in memory at once, so a part ends with its layer
      const auto is_later = [&](kit::Op op) { return op->layer != ops[first]->layer; };
      last = std::find_if(ops.begin() + first, ops.begin() + last, is_later) - ops.begin();
    }
    std::vector<kit::Tensor> all;
    Part part{ops[first], nullptr, {}, live_tensors(graph, last)};
    for (const kit::Op op : ops.subspan(first, last - first)) {
      all.insert(all.end(), op->outputs, op->outputs + op->output_count);
      std::copy_if(op->outputs, op->outputs + op->output_count, std::back_inserter(part.outputs),
                   [&](kit::Tensor tensor) { return contains(outputs_, tensor) || contains(part.live, tensor); });
    }
    if (part.outputs.empty()) continue;
    if (!is_half_matmul(ops[first])) {
      part.program = std::make_unique<host::Program>(runtime, ops_between(graph, first, last),
                                                     ranges != nullptr ? all : part.outputs,
                                                     kit::make_limits(kStepTokens, kStepTokens, 1, context));
    }
    parts_.push_back(std::move(part));
  }
}

std::vector<Matrix> Segment::run(Windows windows, std::vector<Matrix> inputs) {
  Views whole;
  for (std::size_t i = 0; i < inputs_.size(); ++i) whole[inputs_[i]] = inputs[i].view();
  std::vector<Matrix> outputs;
  for (const kit::Tensor tensor : outputs_) {
    outputs.push_back(contains(inputs_, tensor) ? std::move(inputs[index_of(inputs_, tensor)])
                                                : Matrix(token_count(windows), tensor->width));
    whole[tensor] = outputs.back().view();
  }

  std::size_t row = 0;
  for (const Windows batch : batches_of(windows, kBatchTokens)) {
    Views views;
    for (const auto& [tensor, view] : whole) views[tensor] = view.row_range(row, token_count(batch));
    run_batch(batch, std::move(views));
    row += token_count(batch);
  }
  return outputs;
}

void Segment::run_batch(Windows windows, Views views) {
  const std::size_t tokens = token_count(windows);
  std::map<kit::Tensor, Matrix> intermediate;
  for (const Part& part : parts_) {
    for (const kit::Tensor tensor : part.outputs) {
      if (views.contains(tensor)) continue;
      const auto spare = spare_.extract(tensor->width);
      intermediate[tensor] =
          spare && spare.mapped().rows() >= tokens ? std::move(spare.mapped()) : Matrix(tokens, tensor->width);
      views[tensor] = intermediate[tensor].view().row_range(0, tokens);
    }
    if (part.program) {
      run_program(*part.program, windows, views);
    } else {
      multiply(team_, *part.matmul, views.at(part.matmul->inputs[0]), views.at(part.outputs[0]));
    }
    for (auto& [tensor, values] : intermediate) {
      if (!values.empty() && !contains(part.live, tensor)) spare_.emplace(tensor->width, std::exchange(values, {}));
    }
  }
}

void Segment::run_program(const host::Program& program, Windows windows, const Views& views) const {
  host::Executor executor(program);
  host::SequenceState state(graph_, program.limits());
  std::map<kit::Tensor, Matrix> taps;  // for the tensors that only `ranges_` wants
  for (const kit::Tensor tensor : program.outputs()) {
    if (!views.contains(tensor)) taps.try_emplace(tensor, kStepTokens, tensor->width);
  }
  std::size_t row = 0;
  for (const Window& window : windows) {
    state.rewind(0);
    while (state.position() < window.size()) {
      const auto tokens =
          static_cast<std::uint32_t>(std::min<std::size_t>(kStepTokens, window.size() - state.position()));
      std::vector<const void*> sources;
      std::vector<void*> targets;
      for (const kit::Tensor tensor : program.inputs()) sources.push_back(&views.at(tensor)(row, 0));
      for (const kit::Tensor tensor : program.outputs())
        targets.push_back(taps.contains(tensor) ? taps.at(tensor)[0] : &views.at(tensor)(row, 0));
      const host::Step step{&state, tokens, tokens};
      executor.run(host::Phase::kPrefill, {&step, 1}, sources, targets);
      for (std::size_t i = 0; ranges_ != nullptr && i < targets.size(); ++i) {
        const kit::Tensor tensor = program.outputs()[i];
        ranges_->add(graph_.ops(), tensor, {static_cast<const float*>(targets[i]), step.values_in(tensor)});
      }
      row += tokens;
    }
  }
}

const Matrix& PausedRun::value(const kit::Graph& graph, kit::Tensor tensor) const {
  return live_.at(index_of(live_tensors(graph, next_op_), tensor));
}

void PausedRun::run_to(const kit::Graph& graph, std::size_t end) {
  if (end == next_op_) return;
  live_ = Segment(runtime_, graph, next_op_, end, live_tensors(graph, end), kWindowTokens, ranges_)
              .run(windows_, std::move(live_));
  next_op_ = end;
}

void PausedRun::skip(const kit::Graph& graph, Matrix output) {
  std::vector<kit::Tensor> known = live_tensors(graph, next_op_);
  known.push_back(graph.ops()[next_op_]->outputs[0]);
  live_.push_back(std::move(output));
  std::vector<Matrix> live;
  for (const kit::Tensor tensor : live_tensors(graph, ++next_op_))
    live.push_back(std::move(live_[index_of(known, tensor)]));
  live_ = std::move(live);
}

}  // namespace nopal::convert
