#include "backends/npu/builder.h"

#include <algorithm>

namespace nopal::npu {

Id Builder::input(Shape shape, bool is_past) {
  const Id x = graph_.inputs.emplace_back(value(std::move(shape)));
  graph_.values[x].is_past = is_past;
  return x;
}

std::size_t Builder::output(Id x) {
  if (std::ranges::count(graph_.inputs, x) > 0) x = append({Primitive::kReshape, {x}}, shape(x));
  const std::size_t index = std::ranges::find(graph_.outputs, x) - graph_.outputs.begin();
  if (index == graph_.outputs.size()) graph_.outputs.push_back(x);
  return index;
}

Id Builder::constant(Constant constant) {
  const Constant* kept = &*constants_.insert(std::move(constant)).first;
  const auto known = std::ranges::find(graph_.values, kept, &Value::constant);
  return known != graph_.values.end() ? static_cast<Id>(known - graph_.values.begin()) : value(kept->shape(), kept);
}

Id Builder::scalar(Id x, float number) { return constant({Shape(shape(x).size(), 1), {number}}); }

Id Builder::apply(Primitive primitive, std::vector<Id> inputs, float epsilon) {
  Shape result = shape(inputs[0]);
  return append({.primitive = primitive, .inputs = std::move(inputs), .epsilon = epsilon}, std::move(result));
}

Id Builder::row_max(Id x) {
  Shape result = shape(x);
  if (result.back() == 1) return x;
  result.back() = 1;
  return append({Primitive::kRowMax, {x}}, std::move(result));
}

Id Builder::linear(std::vector<Id> inputs, float input_limit, float output_limit) {
  Shape result{shape(inputs[0])[0], shape(inputs[1])[0]};
  return append({.primitive = Primitive::kLinear,
                 .inputs = std::move(inputs),
                 .input_limit = input_limit,
                 .output_limit = output_limit},
                std::move(result));
}

Id Builder::matmul(Id a, Id b, bool transposed) {
  return append({.primitive = Primitive::kMatmul, .inputs = {a, b}, .transposed = transposed},
                {shape(a)[0], shape(a)[1], shape(b)[transposed ? 1 : 2]});
}

Id Builder::reshape(Id x, Shape shape) {
  return shape == graph_.shape(x) ? x : append({Primitive::kReshape, {x}}, std::move(shape));
}

Id Builder::swap_axes(Id x, std::uint32_t axis) {
  Shape result = shape(x);
  std::swap(result[axis], result[axis + 1]);
  if (result[axis] == 1 || result[axis + 1] == 1) return reshape(x, std::move(result));
  return append({.primitive = Primitive::kSwapAxes, .inputs = {x}, .axis = axis}, std::move(result));
}

Id Builder::slice(Id x, std::uint32_t axis, std::uint32_t first, std::uint32_t length) {
  Shape result = shape(x);
  if (result[axis] == length) return x;
  result[axis] = length;
  return append({.primitive = Primitive::kSlice, .inputs = {x}, .axis = axis, .first = first}, std::move(result));
}

Id Builder::concat(Id a, Id b, std::uint32_t axis) {
  Shape result = shape(a);
  result[axis] += shape(b)[axis];
  return append({.primitive = Primitive::kConcat, .inputs = {a, b}, .axis = axis}, std::move(result));
}

Id Builder::value(Shape shape, const Constant* constant) {
  graph_.values.push_back({std::move(shape), constant});
  return static_cast<Id>(graph_.values.size() - 1);
}

Id Builder::append(Node node, Shape shape) {
  node.output = value(std::move(shape));
  return graph_.nodes.emplace_back(std::move(node)).output;
}

}  // namespace nopal::npu
