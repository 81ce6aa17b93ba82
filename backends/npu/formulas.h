// The ABI's larger ops, as primitives. Each takes and gives [rows, width].
#pragma once

#include "backends/npu/builder.h"

namespace nopal::npu {

// A vector of the model, times `factor`.
Id vector_constant(Builder& graph, const npl_weight& vector, Shape shape, float factor = 1);

// `x` holds its tensor's values times `scale`; the result holds the true ones. A `rotation`
// that alone reads the result leaves its scales to the norm's gain, and is then given `is_scaled`.
Id normalize(Builder& graph, const npl_op& op, Id x, float scale, const npl_op* rotation = nullptr);
Id rotate(Builder& graph, const npl_op& op, Id x, bool is_scaled);
Id rope(Builder& graph, Id x, Id cosines, Id sines);
Id activate(Builder& graph, std::uint32_t function, Id x);

// [rows, heads * width] as [heads, rows, width].
Id split_heads(Builder& graph, Id x, std::uint32_t width);
// Attention, in two halves. Keys and values are [heads, positions, width]; scores and their probabilities are
// [the queries' heads, rows, positions].
Id score(Builder& graph, Id queries, Id keys);
Id mix(Builder& graph, Id probabilities, Id values);
// The second output of an attention.
Id listed_probabilities(Builder& graph, const npl_op& op, Id probabilities);

// Relative attention's biases, from [heads, rows, 2n + 1] by distance to [heads, rows, positions].
Id biases_of_step(Builder& graph, Id biases);
// `distances` is a Feed::kDistances.
Id biases_of_past(Builder& graph, Id biases, Id distances);

// A depthwise convolution. `x` has a row more than the result for each tap but one.
Id convolve(Builder& graph, const npl_weight& taps, Id x);

}  // namespace nopal::npu
