// The layout of the delta rule, and the history through which a fixed state goes back.
#pragma once

#include <algorithm>
#include <cmath>

#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/ops.h"

namespace nopal::kit {

constexpr std::size_t kMaxUndo = NPL_MAX_UNDO;

// Takes the last `tokens` of a step out of a state that has a history.
inline void undo_tokens(const npl_state& state, float* values, std::size_t tokens) {
  float* end = values + std::size_t{state.window} * state.width;
  std::fill(values, std::copy_backward(values, end - tokens * state.width, end), 0.0F);
}

// Offsets and sizes, in floats.
struct DeltaLayout : npl_delta_rule {
  explicit DeltaLayout(const npl_delta_rule& shape) : npl_delta_rule(shape) {}
  explicit DeltaLayout(const npl_op& op) : DeltaLayout(parameters<npl_delta_rule>(op)) {}

  // In a row of the first input.
  std::size_t query(std::size_t head) const { return head / (heads / key_heads) * key_width; }
  std::size_t key(std::size_t head) const { return std::size_t{key_heads} * key_width + query(head); }
  std::size_t value(std::size_t head) const { return std::size_t{2} * key_heads * key_width + head * value_width; }

  // In the state. A head's record has its key, its update, and the share of the matrix that it forgets.
  std::size_t record_size() const { return std::size_t{key_width} + value_width + 1; }
  std::size_t row_size() const { return heads * record_size(); }
  std::size_t record(std::size_t row, std::size_t head) const { return row * row_size() + head * record_size(); }
  std::size_t matrix_size() const { return std::size_t{key_width} * value_width; }
  std::size_t matrix(std::size_t head) const { return kMaxUndo * row_size() + head * matrix_size(); }
  std::size_t rows() const { return ceil_div(matrix(heads), row_size()); }
};

// One head's f and sigmoid(b), from a row of the op's second input.
struct DeltaGates {
  DeltaGates(const npl_op& op, const float* gates, std::size_t head) : strength(1 / (1 + std::exp(-gates[head]))) {
    const float a = gates[op.weights[0]->columns + head] + floats(op.weights[1])[head];
    const float softplus = a > 20 ? a : std::log1p(std::exp(a));
    forgotten = std::max(-std::expm1(-std::exp(floats(op.weights[0])[head]) * softplus), 1e-30F);
  }

  float strength;
  float forgotten;
};

}  // namespace nopal::kit
