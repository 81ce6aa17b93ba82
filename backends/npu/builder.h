// Adds primitives to a graph, and works out their shapes.
#pragma once

#include <set>

#include "backends/npu/graph.h"

namespace nopal::npu {

// Owns the constants of all the graphs of one span.
using Constants = std::set<Constant>;

class Builder {
 public:
  Builder(Graph& graph, Constants& constants) : graph_(graph), constants_(constants) {}

  // A copy, since adding a value moves the others.
  Shape shape(Id x) const { return graph_.shape(x); }

  Id input(Shape shape, bool is_past = false);
  // Returns the value's index among the outputs.
  std::size_t output(Id x);
  Id constant(Constant constant);
  // One number, for the second input of an elementwise primitive whose first is `x`.
  Id scalar(Id x, float number);

  // A primitive whose output has the shape of its first input.
  Id apply(Primitive primitive, std::vector<Id> inputs, float epsilon = 0);
  Id add(Id a, Id b) { return apply(Primitive::kAdd, {a, b}); }
  Id multiply(Id a, Id b) { return apply(Primitive::kMultiply, {a, b}); }
  Id times(Id x, float factor) { return factor == 1 ? x : multiply(x, scalar(x, factor)); }
  Id row_max(Id x);
  Id linear(std::vector<Id> inputs, float input_limit = 0, float output_limit = 0);
  Id matmul(Id a, Id b, bool transposed);
  Id reshape(Id x, Shape shape);
  Id swap_axes(Id x, std::uint32_t axis);
  Id slice(Id x, std::uint32_t axis, std::uint32_t first, std::uint32_t length);
  Id concat(Id a, Id b, std::uint32_t axis);

 private:
  Id value(Shape shape, const Constant* constant = nullptr);
  Id append(Node node, Shape shape);

  Graph& graph_;
  Constants& constants_;
};

}  // namespace nopal::npu
