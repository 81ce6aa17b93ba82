#include "backends/reference/ops.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "plugin-api/kit/experts.h"
#include "plugin-api/kit/export.h"
#include "plugin-api/kit/kv.h"
#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/recurrence.h"
#include "plugin-api/kit/weights.h"

namespace nopal::reference {
namespace {

using kit::floats;
using kit::parameters;

// One row of a call.
struct RowCall {
  const npl_op& op;
  const kit::Row& row;
  const float* a;
  const float* b;
  float* y;
  std::size_t width;  // of a
  float* workspace;

  const npl_state_memory& memory() const { return *row.sequence->states[op.state->id]; }
};

double dot(const float* a, const float* b, std::size_t count) {
  return std::transform_reduce(a, a + count, b, 0.0, std::plus(), [](double x, double y) { return x * y; });
}

void rms_norm(const RowCall& c) {
  const std::size_t length = c.op.weights[0]->columns;
  for (std::size_t start = 0; start < c.width; start += length) {
    const float* v = c.a + start;
    const double rms = std::sqrt(dot(v, v, length) / length + parameters<npl_norm>(c.op).epsilon);
    for (std::size_t i = 0; i < length; ++i) c.y[start + i] = floats(c.op.weights[0])[i] * v[i] / rms;
  }
}

void layer_norm(const RowCall& c) {
  const double mean = std::accumulate(c.a, c.a + c.width, 0.0) / c.width;
  double squares = 0;
  for (std::size_t i = 0; i < c.width; ++i) squares += (c.a[i] - mean) * (c.a[i] - mean);
  const double deviation = std::sqrt(squares / c.width + parameters<npl_norm>(c.op).epsilon);
  for (std::size_t i = 0; i < c.width; ++i) {
    c.y[i] = floats(c.op.weights[0])[i] * (c.a[i] - mean) / deviation + floats(c.op.weights[1])[i];
  }
}

void affine(const RowCall& c) {
  for (std::size_t i = 0; i < c.width; ++i) {
    c.y[i] = floats(c.op.weights[0])[i] * c.a[i] + (c.op.weight_count > 1 ? floats(c.op.weights[1])[i] : 0);
  }
}

void rotate_run(const RowCall& c) {
  const bool transposed = parameters<npl_rotate>(c.op).transposed != 0;
  const float* scales = floats(c.op.weights[0]);
  const float* mix = floats(c.op.weights[1]);
  const std::size_t m = c.op.weights[1]->rows, order = c.width / m;
  float* v = c.workspace;
  for (std::size_t i = 0; i < c.width; ++i) v[i] = transposed ? c.a[i] : c.a[i] * scales[i];
  for (std::size_t gap = 1; gap < order; gap *= 2) {
    for (std::size_t i = 0; i < c.width; ++i) {
      if ((i & gap) == 0) std::tie(v[i], v[i + gap]) = std::pair(v[i] + v[i + gap], v[i] - v[i + gap]);
    }
  }
  for (std::size_t i = 0; i < c.width; ++i) {
    const std::size_t block = i / order;
    double sum = 0;
    for (std::size_t k = 0; k < m; ++k)
      sum += mix[transposed ? k * m + block : block * m + k] * v[k * order + i % order];
    c.y[i] = sum / std::sqrt(order) * (transposed ? scales[i] : 1);
  }
}

void rotate(const RowCall& c) {
  const std::size_t length = c.op.weights[0]->columns;
  for (std::size_t start = 0; start < c.width; start += length)
    rotate_run({c.op, c.row, c.a + start, nullptr, c.y + start, length, c.workspace});
}

void rope(const RowCall& c) {
  const std::size_t n = c.op.weights[0]->columns;
  for (std::size_t i = 0; i < n; ++i) {
    const float angle = static_cast<float>(c.row.position) * floats(c.op.weights[0])[i];
    const float cos = std::cos(angle), sin = std::sin(angle);
    for (std::size_t at = i; at < c.width; at += 2 * n) {
      c.y[at] = c.a[at] * cos - c.a[at + n] * sin;
      c.y[at + n] = c.a[at] * sin + c.a[at + n] * cos;
    }
  }
}

void rope_table(const RowCall& c) {
  const std::size_t n = c.op.inputs[1]->width / 2;
  for (std::size_t i = 0; i < n; ++i) {
    for (std::size_t at = i; at < c.width; at += 2 * n) {
      c.y[at] = c.a[at] * c.b[i] - c.a[at + n] * c.b[n + i];
      c.y[at + n] = c.a[at] * c.b[n + i] + c.a[at + n] * c.b[i];
    }
  }
}

void clamp(const RowCall& c) {
  const float* range = floats(c.op.weights[0]);
  for (std::size_t i = 0; i < c.width; ++i) c.y[i] = std::min(std::max(c.a[i], range[0]), range[1]);
}

void store_kv(const RowCall& c) {
  const npl_state& state = *c.op.state;
  for (std::size_t head = 0; head < state.heads; ++head) {
    kit::write_kv(state, c.memory(), head, c.row.position, c.a + head * state.width, c.b + head * state.width);
  }
}

float relative_bias(const RowCall& c, std::size_t head, std::size_t position) {
  const std::ptrdiff_t count = c.op.inputs[1]->width / (c.width / c.op.state->width), reach = count / 2;
  const std::ptrdiff_t distance = static_cast<std::ptrdiff_t>(position) - c.row.position;
  return c.b[head * count + reach + std::clamp(distance, -reach, reach)];
}

void attention(const RowCall& c, float* probabilities) {
  const npl_state& state = *c.op.state;
  const auto& options = parameters<npl_attention>(c.op);
  const auto [begin, end] = kit::visible_positions(c.op, *c.row.sequence, c.row.position);
  const std::size_t width = state.width, heads = c.width / width, group = heads / state.heads;
  float *key = c.workspace, *value = key + width, *scores = value + width;
  std::fill_n(c.y, c.width, 0.0F);
  for (std::size_t head = 0; head < heads; ++head) {
    float largest = -INFINITY;
    for (std::size_t p = begin; p < end; ++p) {
      kit::read_kv(state, c.memory(), head / group, p, key, value);
      scores[p] = options.scale * dot(c.a + head * width, key, width);
      if (c.op.kind == NPL_OP_RELATIVE_ATTENTION) scores[p] += relative_bias(c, head, p);
      if (c.op.weight_count > 0) scores[p] = *floats(c.op.weights[0]) * std::tanh(scores[p] / *floats(c.op.weights[0]));
      largest = std::max(largest, scores[p]);
    }
    double total = 0;
    for (std::size_t p = begin; p < end; ++p) total += scores[p] = std::exp(scores[p] - largest);
    for (std::size_t p = begin; p < end; ++p) {
      scores[p] /= total;
      kit::read_kv(state, c.memory(), head / group, p, key, value);
      for (std::size_t d = 0; d < width; ++d) c.y[head * width + d] += scores[p] * value[d];
    }
    for (std::size_t i = 0; i < options.listed_head_count; ++i) {
      if (options.listed_heads[i] != head) continue;
      const std::size_t positions = c.op.outputs[1]->width / options.listed_head_count;
      for (std::size_t p = 0; p < positions; ++p)
        probabilities[i * positions + p] = p >= begin && p < end ? scores[p] : 0;
    }
  }
}

void activation(const RowCall& c) {
  const std::uint32_t function = parameters<npl_activation>(c.op).function;
  const auto sigmoid = [](double x) { return 1 / (1 + std::exp(-x)); };
  for (std::size_t i = 0; i < c.width; ++i) {
    double a = c.a[i];
    if (function == NPL_SILU) a *= sigmoid(a);
    if (function == NPL_GELU_TANH) a *= sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (a + 0.044715 * a * a * a));
    if (function == NPL_GELU) a *= (1 + std::erf(a / std::numbers::sqrt2)) / 2;
    if (function == NPL_RELU) a = std::max(a, 0.0);
    if (function == NPL_SIGMOID) a = sigmoid(a);
    if (function == NPL_TANH) a = std::tanh(a);
    c.y[i] = c.b == nullptr ? a : a * c.b[i];
  }
}

void causal_conv(const RowCall& c) {
  const npl_sequence& sequence = *c.row.sequence;
  const std::size_t kept = c.op.state->heads, t = c.row.position - sequence.position;
  const auto earlier = [&](std::size_t steps) {
    return steps <= t ? c.a - steps * c.width : c.memory().previous + (kept + t - steps) * c.width;
  };
  std::fill_n(c.y, c.width, 0.0F);
  const std::size_t reach = c.op.weights[0]->rows - 1;
  for (std::size_t tap = 0; tap <= reach; ++tap) {
    const float* x = earlier(reach - tap);
    for (std::size_t i = 0; i < c.width; ++i) c.y[i] += floats(c.op.weights[0])[tap * c.width + i] * x[i];
  }
  if (t + 1 < sequence.tokens) return;
  std::fill_n(c.memory().next, kept * c.width, 0.0F);
  for (std::size_t steps = 0; steps < std::min(kept, reach + sequence.tokens); ++steps)
    std::copy_n(earlier(steps), c.width, c.memory().next + (kept - 1 - steps) * c.width);
}

// All the tokens of one head of a sequence, of which `c` is the first.
void delta_rule_head(const RowCall& c, const kit::DeltaLayout& layout, std::size_t head) {
  const std::size_t keys = layout.key_width, values = layout.value_width, tokens = c.row.sequence->tokens;
  float *matrix = c.workspace, *record = matrix + layout.matrix_size();
  const auto entry = [&](std::size_t i, std::size_t j) -> float& { return matrix[(j / 16 * keys + i) * 16 + j % 16]; };
  const auto read = [&](const float* key, std::size_t j) {
    double sum = 0;
    for (std::size_t i = 0; i < keys; ++i) sum += key[i] * entry(i, j);
    return sum;
  };
  const auto apply = [&](const float* update) {
    for (std::size_t i = 0; i < keys; ++i) {
      for (std::size_t j = 0; j < values; ++j)
        entry(i, j) = (1 - update[keys + values]) * entry(i, j) + update[i] * update[keys + j];
    }
  };
  std::copy_n(c.memory().previous + layout.matrix(head), layout.matrix_size(), matrix);
  for (std::size_t row = 0; row < kit::kMaxUndo; ++row) apply(c.memory().previous + layout.record(row, head));

  for (std::size_t t = 0; t < tokens; ++t) {
    const float *x = c.a + t * c.width, *query = x + layout.query(head), *key = x + layout.key(head);
    const kit::DeltaGates gates(c.op, c.b + t * 2 * layout.heads, head);
    const double key_norm = std::sqrt(dot(key, key, keys) + 1e-6),
                 query_norm = std::sqrt(dot(query, query, keys) + 1e-6);
    for (std::size_t i = 0; i < keys; ++i) record[i] = key[i] / key_norm;
    for (std::size_t j = 0; j < values; ++j)
      record[keys + j] = gates.strength * (x[layout.value(head) + j] - (1 - gates.forgotten) * read(record, j));
    record[keys + values] = gates.forgotten;

    const std::size_t left = tokens - t;
    if (left == std::min(tokens, kit::kMaxUndo))
      std::copy_n(matrix, layout.matrix_size(), c.memory().next + layout.matrix(head));
    if (left <= kit::kMaxUndo)
      std::copy_n(record, layout.record_size(), c.memory().next + layout.record(kit::kMaxUndo - left, head));
    apply(record);
    for (std::size_t j = 0; j < values; ++j)
      c.y[(t * layout.heads + head) * values + j] = read(query, j) / query_norm / std::sqrt(keys);
  }
}

void delta_rule(const RowCall& c) {
  if (c.row.position != c.row.sequence->position) return;
  const kit::DeltaLayout layout(c.op);
  std::fill_n(c.memory().next, layout.rows() * layout.row_size(), 0.0F);
  for (std::size_t head = 0; head < layout.heads; ++head) delta_rule_head(c, layout, head);
}

void repeat(const RowCall& c) {
  const std::size_t times = c.op.outputs[0]->width / c.width;
  for (std::size_t i = 0; i < c.width * times; ++i) c.y[i] = c.a[i / times];
}

void position_scale(const RowCall& c) {
  const npl_weight& factors = *c.op.weights[0];
  const std::uint32_t index =
      std::min(c.row.position / parameters<npl_position_scale>(c.op).period, factors.columns - 1);
  for (std::size_t i = 0; i < c.width; ++i) c.y[i] = c.a[i] * floats(&factors)[index];
}

void expert_matmul(const RowCall& c) {
  const kit::ExpertShape shape(c.op);
  std::fill_n(c.y, shape.slots * shape.rows, 0.0F);
  kit::for_each_slot({c.b, shape.experts}, shape.slots, [&](std::size_t slot, std::size_t expert) {
    for (std::size_t row = 0; row < shape.rows; ++row) {
      kit::read_row(*c.op.weights[0], expert * shape.rows + row, c.workspace);
      c.y[slot * shape.rows + row] = dot(c.workspace, c.a + slot * shape.slot_stride, shape.columns);
    }
  });
}

void expert_sum(const RowCall& c) {
  const std::size_t width = c.op.outputs[0]->width;
  std::fill_n(c.y, width, 0.0F);
  kit::for_each_slot({c.b, c.op.inputs[1]->width}, c.width / width, [&](std::size_t slot, std::size_t expert) {
    for (std::size_t i = 0; i < width; ++i) c.y[i] += c.b[expert] * c.a[slot * width + i];
  });
}

void centered_conv(const RowCall& c) {
  const std::ptrdiff_t reach = c.op.weights[0]->rows / 2, t = c.row.position - c.row.sequence->position;
  const std::ptrdiff_t tokens = c.row.sequence->tokens, width = c.op.inputs[0]->width;
  std::fill_n(c.y, width, 0.0F);
  for (std::ptrdiff_t d = std::max(-reach, -t); d <= std::min(reach, tokens - 1 - t); ++d) {
    const float* tap = floats(c.op.weights[0]) + (reach + d) * width;
    for (std::ptrdiff_t i = 0; i < width; ++i) c.y[i] += tap[i] * c.a[d * width + i];
  }
}

void evaluate_row(const Call& call, std::size_t r, float* workspace) {
  const npl_op& op = call.op;
  const auto row_of = [&](auto* data, const npl_tensor* const* tensors, std::size_t index) {
    return data == nullptr ? nullptr : data + r * tensors[index]->width;
  };
  const RowCall c{op,
                  call.rows[r],
                  row_of(call.inputs[0], op.inputs, 0),
                  row_of(call.inputs[1], op.inputs, 1),
                  row_of(call.outputs[0], op.outputs, 0),
                  op.inputs[0]->width,
                  workspace};
  switch (op.kind) {
    case NPL_OP_EMBED: return kit::read_row(*op.weights[0], *reinterpret_cast<const std::int32_t*>(c.a), c.y);
    case NPL_OP_RMS_NORM: return rms_norm(c);
    case NPL_OP_ROTATE: return rotate(c);
    case NPL_OP_ROPE: return rope(c);
    case NPL_OP_STORE_KV: return store_kv(c);
    case NPL_OP_RELATIVE_ATTENTION:
    case NPL_OP_ATTENTION: return attention(c, row_of(call.outputs[1], op.outputs, 1));
    case NPL_OP_ADD: std::transform(c.a, c.a + c.width, c.b, c.y, std::plus()); return;
    case NPL_OP_ACTIVATION: return activation(c);
    case NPL_OP_PICK: std::copy_n(call.inputs[0] + c.row.token * c.width, c.width, c.y); return;
    case NPL_OP_CAUSAL_CONV: return causal_conv(c);
    case NPL_OP_LAYER_NORM: return layer_norm(c);
    case NPL_OP_AFFINE: return affine(c);
    case NPL_OP_SLICE: std::copy_n(c.a + parameters<npl_slice>(op).first, op.outputs[0]->width, c.y); return;
    case NPL_OP_CONCAT: std::copy_n(c.b, op.inputs[1]->width, std::copy_n(c.a, c.width, c.y)); return;
    case NPL_OP_CENTERED_CONV: return centered_conv(c);
    case NPL_OP_DELTA_RULE: return delta_rule(c);
    case NPL_OP_REPEAT: return repeat(c);
    case NPL_OP_POSITION_SCALE: return position_scale(c);
    case NPL_OP_ROUTE: return kit::route(op, c.a, c.y);
    case NPL_OP_EXPERT_MATMUL: return expert_matmul(c);
    case NPL_OP_EXPERT_SUM: return expert_sum(c);
    case NPL_OP_CLAMP: return clamp(c);
    case NPL_OP_ROPE_TABLE: return rope_table(c);
    default: return;
  }
}

// By rows of the matrix, so that each is unpacked once.
void evaluate_matmul_column(const Call& call, std::size_t column, float* workspace) {
  const npl_weight& matrix = *call.op.weights[0];
  const float bias = call.op.weight_count > 1 ? floats(call.op.weights[1])[column] : 0;
  kit::read_row(matrix, column, workspace);
  for (std::size_t r = 0; r < call.rows.size(); ++r) {
    call.outputs[0][r * matrix.rows + column] =
        dot(workspace, call.inputs[0] + r * matrix.columns, matrix.columns) + bias;
  }
}

}  // namespace

std::size_t workspace_floats(const npl_op& op, const npl_limits& limits) {
  if (op.kind == NPL_OP_DELTA_RULE) return kit::DeltaLayout(op).matrix_size() + kit::DeltaLayout(op).record_size();
  return kit::is_attention(op) ? std::size_t{2} * op.state->width + limits.context : op.inputs[0]->width;
}

void evaluate(const Call& call, const npl_limits& limits) {
  if (call.rows.empty()) return;
  const bool matmul = call.op.kind == NPL_OP_MATMUL;
  const std::size_t stride = workspace_floats(call.op, limits);
  kit::parallel_for(call.host, matmul ? call.op.weights[0]->rows : call.rows.size(),
                    [&](std::size_t index, std::size_t thread) {
                      (matmul ? evaluate_matmul_column : evaluate_row)(call, index, call.workspace + thread * stride);
                    });
}

}  // namespace nopal::reference
