// Runs a graph a part at a time over all the calibration text, so that only one part's activations are in memory.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "convert/calibrate/ranges.h"
#include "convert/calibrate/window.h"
#include "host/execution/executor.h"

namespace nopal::convert {

// Ops [begin, end), preceded by the earlier ops that store the keys and values that they read, so that they can run
// without a KV cache.
std::vector<kit::Op> ops_between(const kit::Graph& graph, std::size_t begin, std::size_t end);

// The tensors that are live at `cut`: graph inputs and results of earlier ops that later ops use. Their order does not
// depend on whether the matrices are rotated.
std::vector<kit::Tensor> live_tensors(const kit::Graph& graph, std::size_t cut);

// Consecutive matmuls of one input.
struct Group {
  bool has_experts() const { return matmuls[0]->kind == NPL_OP_EXPERT_MATMUL; }
  // Of its matrices. The input of experts may have as many for each slot.
  std::size_t columns() const { return matmuls[0]->weights[0]->columns; }

  std::size_t cut;  // the first of them, or the rotate op before it
  kit::Tensor input;
  std::vector<kit::Op> matmuls;
};
std::vector<Group> find_groups(const kit::Graph& graph);

std::vector<const npl_weight*> embedding_tables(const kit::Graph& graph);

class Segment {
 public:
  // Ops [begin, end), with the given outputs, for windows of up to `context` tokens. `ranges` sees every
  // tensor that they make, but for the products with half-precision matrices.
  Segment(const host::Runtime& runtime, const kit::Graph& graph, std::size_t begin, std::size_t end,
          std::vector<kit::Tensor> outputs, std::uint32_t context = kWindowTokens, RangeRecorder* ranges = nullptr);

  // `inputs` are the live tensors at `begin`, with a row for each token of the windows. Those that are outputs too are
  // passed on.
  std::vector<Matrix> run(Windows windows, std::vector<Matrix> inputs);

 private:
  // A matmul by a half-precision matrix, which `add_product` does faster than a backend, or the ops between two such.
  struct Part {
    kit::Op matmul;
    std::unique_ptr<host::Program> program;
    std::vector<kit::Tensor> outputs;
    std::vector<kit::Tensor> live;  // afterwards
  };
  using Views = std::map<kit::Tensor, View>;

  void run_batch(Windows windows, Views views);
  void run_program(const host::Program& program, Windows windows, const Views& views) const;

  host::ThreadTeam& team_;
  const kit::Graph& graph_;
  RangeRecorder* ranges_;
  std::vector<kit::Tensor> inputs_;
  std::vector<kit::Tensor> outputs_;
  std::vector<Part> parts_;
  std::multimap<std::size_t, Matrix> spare_;  // for intermediate values, by width
};

// A run of a graph over some windows, which can stop before any op. Each call takes the graph, because quantizing a
// matrix changes it; the ops that have run must stay as they were.
class PausedRun {
 public:
  PausedRun(const host::Runtime& runtime, const kit::Graph& graph, Windows windows, RangeRecorder* ranges = nullptr)
      : runtime_(runtime), windows_(windows), ranges_(ranges), live_(inputs_for(graph, windows)) {}

  std::size_t next_op() const { return next_op_; }
  // In the order of `live_tensors`.
  const std::vector<Matrix>& live() const { return live_; }
  // `tensor` must be live before the next op.
  const Matrix& value(const kit::Graph& graph, kit::Tensor tensor) const;

  // Goes on from a checkpoint.
  void restore(std::size_t next_op, std::vector<Matrix> live) {
    next_op_ = next_op;
    live_ = std::move(live);
  }
  void run_to(const kit::Graph& graph, std::size_t end);
  // Passes the next op, whose output the caller has computed.
  void skip(const kit::Graph& graph, Matrix output);

 private:
  const host::Runtime& runtime_;
  Windows windows_;
  RangeRecorder* ranges_;
  std::size_t next_op_ = 0;
  std::vector<Matrix> live_;
};

inline std::size_t index_of(std::span<const kit::Tensor> tensors, kit::Tensor tensor) {
  return std::find(tensors.begin(), tensors.end(), tensor) - tensors.begin();
}

inline bool contains(std::span<const kit::Tensor> tensors, kit::Tensor tensor) {
  return index_of(tensors, tensor) < tensors.size();
}

}  // namespace nopal::convert
