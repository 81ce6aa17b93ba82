#include "backends/npu/formulas.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "plugin-api/kit/ops.h"

namespace nopal::npu {
namespace {

// Small enough to square and sum in half precision, and large enough that epsilon means nothing beside it.
constexpr float kMaxNormInput = 8;
constexpr std::uint32_t kMaxHadamardSize = 64;

float hadamard_sign(std::uint32_t row, std::uint32_t column) { return std::popcount(row & column) % 2 == 0 ? 1 : -1; }

template <class Entry>
Id square_constant(Builder& graph, std::uint32_t size, Entry entry) {
  std::vector<float> entries(std::size_t{size} * size);
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i] = entry(i / size, i % size);
  return graph.constant({{size, size}, entries});
}

std::vector<float> scales_of(const npl_op& rotation) {
  const npl_weight &scales = *rotation.weights[0], &mix = *rotation.weights[1];
  std::vector<float> values(kit::floats(&scales), kit::floats(&scales) + scales.columns);
  if (mix.rows > 1 || scales.columns > kMaxHadamardSize) return values;
  for (float& value : values) value *= *kit::floats(&mix);  // across one block there is only a factor
  return values;
}

// `x` has rank 3.
Id repeated_column(Builder& graph, Id x, std::uint32_t column, std::uint32_t count) {
  x = graph.slice(x, 2, column, 1);
  while (graph.shape(x)[2] < count) x = graph.concat(x, x, 2);
  return graph.slice(x, 2, 0, count);
}

// From [heads, rows, rows + n] to [heads, rows, n], where y[t][p] = x[t][rows + p - t]. Dropping the first values and
// reading the rest in rows that are shorter by one shifts each row by one more than the last.
Id skew(Builder& graph, Id x) {
  const Shape shape = graph.shape(x);
  const std::uint32_t heads = shape[0], rows = shape[1], width = shape[2];
  x = graph.slice(graph.reshape(x, {heads, width, rows}), 1, 1, width - 1);
  return graph.slice(graph.reshape(x, {heads, rows, width - 1}), 2, 0, width - rows);
}

}  // namespace

Id vector_constant(Builder& graph, const npl_weight& vector, Shape shape, float factor) {
  std::vector<float> values(kit::floats(&vector), kit::floats(&vector) + vector.columns);
  for (float& value : values) value *= factor;
  return graph.constant({std::move(shape), values});
}

// In half precision a square overflows from 256, and a first token's values reach a hundred times that. No single
// factor suits all tokens, but a norm is invariant to scale, so each row that is too large is scaled down separately.
Id normalize(Builder& graph, const npl_op& op, Id x, float scale, const npl_op* rotation) {
  const Shape shape = graph.shape(x);
  const std::uint32_t length = op.weights[0]->columns;
  x = graph.reshape(x, {shape[0] * (shape[1] / length), length});
  const Id excess = graph.times(graph.row_max(graph.apply(Primitive::kAbs, {x})), 1 / kMaxNormInput);
  const Id divisor = graph.apply(Primitive::kMaximum, {excess, graph.scalar(excess, scale)});

  std::vector<Id> inputs{graph.apply(Primitive::kDivide, {x, divisor})};
  for (const npl_weight* vector : kit::weights(op)) {
    std::vector<float> values = rotation != nullptr ? scales_of(*rotation) : std::vector<float>(length, 1);
    for (std::uint32_t i = 0; i < length; ++i) values[i] *= kit::floats(vector)[i];
    inputs.push_back(graph.constant({{length}, values}));
  }
  const Primitive norm = op.kind == NPL_OP_RMS_NORM ? Primitive::kRmsNorm : Primitive::kLayerNorm;
  return graph.reshape(graph.apply(norm, std::move(inputs), kit::parameters<npl_norm>(op).epsilon), shape);
}

// A Hadamard matrix is the Kronecker product of smaller ones, so the rotation is two small products: one within blocks,
// and one across them. Both are orthonormal, so nothing on the way is larger than the row's length.
Id rotate(Builder& graph, const npl_op& op, Id x, bool is_scaled) {
  const bool transposed = kit::parameters<npl_rotate>(op).transposed != 0;
  const std::uint32_t rows = graph.shape(x)[0], width = graph.shape(x)[1], mixed = op.weights[1]->rows;
  const std::uint32_t block = std::min(width / mixed, kMaxHadamardSize), blocks = width / block, rest = blocks / mixed;
  // In blocks, since Qualcomm's compiler pads a constant of one row to 32 times its size.
  const auto scale = [&](Id y) {
    return graph.multiply(graph.reshape(y, {rows, blocks, block}), graph.constant({{1, blocks, block}, scales_of(op)}));
  };
  const auto within = [&](std::uint32_t i, std::uint32_t j) { return hadamard_sign(i, j) / std::sqrt(block); };
  const auto across = [&](std::uint32_t i, std::uint32_t j) {
    if (transposed) std::swap(i, j);
    const float mix = kit::floats(op.weights[1])[i / rest * mixed + j / rest];
    return mix * hadamard_sign(i % rest, j % rest) / std::sqrt(rest);
  };

  if (!transposed && !is_scaled) x = scale(x);
  if (block > 1) x = graph.linear({graph.reshape(x, {rows * blocks, block}), square_constant(graph, block, within)});
  if (blocks > 1) {
    x = graph.swap_axes(graph.reshape(x, {rows, blocks, block}), 1);
    x = graph.linear({graph.reshape(x, {rows * block, blocks}), square_constant(graph, blocks, across)});
    x = graph.swap_axes(graph.reshape(x, {rows, block, blocks}), 1);
  }
  return graph.reshape(transposed ? scale(x) : x, {rows, width});
}

Id rope(Builder& graph, Id x, Id cosines, Id sines) {
  const Shape shape = graph.shape(x);
  const std::uint32_t width = graph.shape(cosines)[2], half = width / 2;
  const Id heads = graph.reshape(x, {shape[0], shape[1] / width, width});
  const Id first = graph.slice(heads, 2, 0, half), second = graph.slice(heads, 2, half, half);
  const Id turned = graph.multiply(graph.concat(second, first, 2), sines);
  return graph.reshape(graph.add(graph.multiply(heads, cosines), turned), shape);
}

Id activate(Builder& graph, std::uint32_t function, Id x) {
  switch (function) {
    case NPL_SILU: return graph.multiply(x, graph.apply(Primitive::kSigmoid, {x}));
    case NPL_GELU_TANH: return graph.apply(Primitive::kGeluTanh, {x});
    case NPL_GELU: return graph.apply(Primitive::kGelu, {x});
    case NPL_RELU: return graph.apply(Primitive::kMaximum, {x, graph.scalar(x, 0)});
    case NPL_SIGMOID: return graph.apply(Primitive::kSigmoid, {x});
    case NPL_TANH: return graph.apply(Primitive::kTanh, {x});
    default: return x;
  }
}

Id split_heads(Builder& graph, Id x, std::uint32_t width) {
  const Shape shape = graph.shape(x);
  return graph.swap_axes(graph.reshape(x, {shape[0], shape[1] / width, width}), 0);
}

// The heads that share keys become more rows of one product, so the keys are never repeated.
Id score(Builder& graph, Id queries, Id keys) {
  const Shape shape = graph.shape(queries), state = graph.shape(keys);
  const std::uint32_t rows = shape[0], width = state[2], heads = shape[1] / width;
  const Id grouped = graph.reshape(split_heads(graph, queries, width), {state[0], heads / state[0] * rows, width});
  return graph.reshape(graph.matmul(grouped, keys, true), {heads, rows, state[1]});
}

Id mix(Builder& graph, Id probabilities, Id values) {
  const Shape shape = graph.shape(probabilities), state = graph.shape(values);
  const std::uint32_t heads = shape[0], rows = shape[1], width = state[2];
  const Id mixed =
      graph.matmul(graph.reshape(probabilities, {state[0], heads / state[0] * rows, state[1]}), values, false);
  return graph.reshape(graph.swap_axes(graph.reshape(mixed, {heads, rows, width}), 0), {rows, heads * width});
}

Id listed_probabilities(Builder& graph, const npl_op& op, Id probabilities) {
  const auto& options = kit::parameters<npl_attention>(op);
  const std::uint32_t positions = op.outputs[1]->width / options.listed_head_count;
  const std::uint32_t rows = graph.shape(probabilities)[1], known = std::min(positions, graph.shape(probabilities)[2]);
  std::optional<Id> all;
  for (const std::uint32_t head : std::span(options.listed_heads, options.listed_head_count)) {
    Id x = graph.slice(graph.slice(probabilities, 0, head, 1), 2, 0, known);
    if (known < positions) x = graph.concat(x, graph.times(repeated_column(graph, x, 0, positions - known), 0), 2);
    all = all ? graph.concat(*all, x, 2) : x;
  }
  return graph.reshape(all.value_or(probabilities), {rows, op.outputs[1]->width});
}

Id biases_of_step(Builder& graph, Id biases) {
  const std::uint32_t rows = graph.shape(biases)[1], reach = graph.shape(biases)[2] / 2;
  // The distances from -rows to rows - 1.
  const std::uint32_t before = std::min(reach, rows), after = std::min(reach, rows - 1);
  Id x = graph.slice(biases, 2, reach - before, before + 1 + after);
  if (before < rows) x = graph.concat(repeated_column(graph, biases, 0, rows - before), x, 2);
  if (after < rows - 1) x = graph.concat(x, repeated_column(graph, biases, 2 * reach, rows - 1 - after), 2);
  return skew(graph, x);
}

// A product with ones and zeros, since the distances depend on the step's position.
Id biases_of_past(Builder& graph, Id biases, Id distances) {
  const Shape shape = graph.shape(biases);
  const Id x = graph.matmul(graph.reshape(biases, {1, shape[0] * shape[1], shape[2]}), distances, false);
  return skew(graph, graph.reshape(x, {shape[0], shape[1], graph.shape(distances)[2]}));
}

Id convolve(Builder& graph, const npl_weight& taps, Id x) {
  const std::uint32_t rows = graph.shape(x)[0] - (taps.rows - 1);
  const auto product = [&](std::uint32_t tap) {
    const float* gains = kit::floats(&taps) + std::size_t{tap} * taps.columns;
    const Id factors = graph.constant({{1, taps.columns}, std::vector(gains, gains + taps.columns)});
    return graph.multiply(graph.slice(x, 0, tap, rows), factors);
  };
  Id sum = product(0);
  for (std::uint32_t tap = 1; tap < taps.rows; ++tap) sum = graph.add(sum, product(tap));
  return sum;
}

}  // namespace nopal::npu
