// The ABI's larger ops, as primitives. Each takes and gives [rows, width].
#pragma once

#include "backends/npu/builder.h"

namespace nopal::npu {

// A vector of the model, times `factor`.
Id vector_constant(Builder& graph, const npl_weight& vector, Shape shape, float factor = 1);

// `x` holds its tensor's values times `scale`; the result holds the true ones.
Id normalize(Builder& graph, const npl_op& op, Id x, float scale);
Id rotate(Builder& graph, const npl_op& op, Id x);
Id rope(Builder& graph, Id x, Id cosines, Id sines);
Id activate(Builder& graph, std::uint32_t function, Id x);

// [rows, heads * width] as [heads, rows, width].
Id split_heads(Builder& graph, Id x, std::uint32_t width);
// The queries are already scaled. Keys and values are [heads, positions, width].
Id attend(Builder& graph, Id queries, Id keys, Id values, Id mask);

}  // namespace nopal::npu
