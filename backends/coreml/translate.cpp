#include "backends/coreml/translate.h"

#include <algorithm>
#include <map>

#include "backends/coreml/weights.h"
#include "plugin-api/kit/layout.h"

namespace nopal::coreml {
namespace {

using mil::Variable;
using npu::Id;
using npu::Primitive;
using npu::Shape;

// A padded row is all zero, so an epsilon that half precision rounds to nothing would turn it to NaN.
constexpr float kMinHalf = 0x1p-24F;

// Apple's layout for the Neural Engine is (batch, channels, 1, tokens). A value of [tokens * k, n] or [tokens, k, n] is
// held as (k, n, 1, tokens), so a product with a matrix is a convolution, and dividing a row into heads or blocks moves
// nothing. A layout is named by its number of tokens. Inputs, outputs and attention's products stay row-major.
constexpr std::uint32_t kRowMajor = 0;

Shape in_layout(const Shape& shape, std::uint32_t tokens) {
  if (tokens == kRowMajor) return shape;
  return {static_cast<std::uint32_t>(npu::element_count(shape) / shape.back() / tokens), shape.back(), 1, tokens};
}

bool fits_layout(const Shape& shape, std::uint32_t tokens) {
  return tokens != kRowMajor && (shape.size() == 2 ? shape[0] % tokens == 0 : shape[0] == tokens);
}

class Translation {
 public:
  Translation(const npu::Graph& graph, WeightFile& weights)
      : graph_(graph), weights_(weights), layouts_(graph.values.size(), kRowMajor) {}

  Message run() {
    for (const Id id : graph_.inputs) variables_[{id, kRowMajor}] = declare(id);
    for (const npu::Node& node : graph_.nodes) {
      layouts_[node.output] = choose_layout(node);
      variables_[{node.output, layouts_[node.output]}] = add(node);
    }
    for (const Id id : graph_.outputs)
      function_.output(function_.apply("identity", {{"x", get(id, kRowMajor)}}, graph_.shape(id), value_name(id)));
    return function_.finish();
  }

 private:
  Variable declare(Id id) {
    const Shape &shape = graph_.shape(id), port = port_shape(graph_, id);
    function_.input(value_name(id), port, graph_.values[id].is_past);
    if (!graph_.values[id].is_past) return value_name(id);
    const Variable x = function_.apply("read_state", {{"input", value_name(id)}}, port);
    return port == shape ? x : slice(x, Shape(shape.size()), shape);
  }

  Variable reshape(const Variable& x, const Shape& shape) {
    return function_.apply("reshape", {{"x", x}, {"shape", mil::integers(shape)}}, shape);
  }

  Variable transpose(const Variable& x, const Shape& shape, const Shape& order) {
    Shape result;
    for (const std::uint32_t axis : order) result.push_back(shape[axis]);
    return function_.apply("transpose", {{"x", x}, {"perm", mil::integers(order)}}, result);
  }

  Variable slice(const Variable& x, const Shape& begin, const Shape& shape) {
    return function_.apply("slice_by_size", {{"x", x}, {"begin", mil::integers(begin)}, {"size", mil::integers(shape)}},
                           shape);
  }

  // A value that is no constant, in a layout that it fits.
  Variable get(Id id, std::uint32_t tokens) {
    if (const auto known = variables_.find({id, tokens}); known != variables_.end()) return known->second;
    const Shape& shape = graph_.shape(id);
    const Shape held = in_layout(shape, tokens == kRowMajor ? layouts_[id] : tokens);
    const Variable x = get(id, tokens == kRowMajor ? layouts_[id] : kRowMajor);
    const Shape rows{held[3], held[0], held[1], 1};
    if (held[3] == 1) return variables_[{id, tokens}] = reshape(x, in_layout(shape, tokens));
    return variables_[{id, tokens}] = tokens == kRowMajor ? reshape(transpose(x, held, {3, 0, 1, 2}), shape)
                                                          : transpose(reshape(x, rows), rows, {1, 2, 3, 0});
  }

  Variable constant(Id id, const Shape& shape) {
    const auto [entry, is_new] = constants_.try_emplace({id, shape});
    if (!is_new) return entry->second;
    const npu::Constant& values = *graph_.values[id].constant;
    if (!values.is_quantized()) return entry->second = function_.constant(weights_.halves(values).as(shape));
    const auto& [indices, levels, scales] = weights_.codebook(values);
    const Variable unscaled = function_.apply(
        "constexpr_lut_to_dense",
        {{"indices", indices.as(shape)}, {"lut", levels.as({1, 1, 1, 1, 1U << indices.type.bits, 1})}}, shape);
    return entry->second = function_.apply("constexpr_blockwise_shift_scale",
                                           {{"data", unscaled}, {"scale", scales.as({shape[0], 1, 1, 1})}}, shape);
  }

  // The second input of an elementwise primitive.
  Variable operand(Id id, std::uint32_t tokens) {
    const std::uint32_t own = tokens != kRowMajor && graph_.shape(id)[0] == 1 ? 1 : tokens;
    return graph_.values[id].constant != nullptr ? constant(id, in_layout(graph_.shape(id), own)) : get(id, own);
  }

  // The layout in which an op should read a value.
  std::uint32_t preferred(Id id) const {
    return layouts_[id] == kRowMajor && graph_.shape(id).size() == 2 ? graph_.shape(id)[0] : layouts_[id];
  }

  std::uint32_t choose_layout(const npu::Node& node) const {
    const Shape& shape = graph_.shape(node.output);
    const std::uint32_t tokens = preferred(node.inputs[0]);
    switch (node.primitive) {
      case Primitive::kMatmul: return kRowMajor;
      case Primitive::kReshape: return fits_layout(shape, tokens) ? tokens : kRowMajor;
      case Primitive::kSwapAxes: return node.axis == 0 ? kRowMajor : tokens;
      case Primitive::kSlice:
      case Primitive::kConcat: return node.axis == 0 && tokens != kRowMajor ? shape[0] : tokens;
      default: return tokens;
    }
  }

  // MIL has no RMS norm, so this builds one, without the gain.
  Variable divide_by_rms(const Variable& x, const Shape& shape, std::uint32_t axis, float epsilon) {
    Shape column = shape;
    column[axis] = 1;
    const Variable squares = function_.apply("mul", {{"x", x}, {"y", x}}, shape);
    const Variable mean = function_.apply(
        "reduce_mean", {{"x", squares}, {"axes", mil::integers({axis})}, {"keep_dims", mil::truth(true)}}, column);
    const Variable factor = function_.apply("rsqrt", {{"x", mean}, {"epsilon", mil::half(epsilon)}}, column);
    return function_.apply("mul", {{"x", x}, {"y", factor}}, shape);
  }

  Variable convolve(const npu::Node& node, const Variable& x, const Shape& shape) {
    const Shape& matrix = graph_.shape(node.inputs[1]);
    const Variable weight = constant(node.inputs[1], {matrix[0], matrix[1], 1, 1});
    std::vector<mil::Argument> arguments{{"x", x},
                                         {"weight", weight},
                                         {"strides", mil::integers({1, 1})},
                                         {"pad_type", mil::text("valid")},
                                         {"pad", mil::integers({0, 0, 0, 0})},
                                         {"dilations", mil::integers({1, 1})},
                                         {"groups", mil::integer(1)}};
    if (node.inputs.size() > 2) arguments.emplace_back("bias", constant(node.inputs[2], {matrix[0]}));
    return function_.apply("conv", arguments, shape);
  }

  // The primitives that only move values.
  Variable rearrange(const npu::Node& node) {
    const std::uint32_t tokens = layouts_[node.output];
    const Id x = node.inputs[0];
    const Shape shape = in_layout(graph_.shape(node.output), tokens);
    if (node.primitive == Primitive::kReshape) return reshape(get(x, tokens), shape);
    if (node.primitive == Primitive::kSwapAxes) {
      const Shape held = in_layout(graph_.shape(x), layouts_[x]);
      if (layouts_[x] == kRowMajor) return transpose(get(x, kRowMajor), held, npu::permutation(node));
      if (node.axis == 1) return transpose(get(x, tokens), held, {1, 0, 2, 3});
      return reshape(transpose(get(x, layouts_[x]), held, {2, 0, 3, 1}), shape);
    }
    const bool is_last = node.axis + 1 == graph_.shape(x).size();
    const std::uint32_t axis = tokens == kRowMajor ? node.axis : node.axis == 0 ? 3 : is_last ? 1 : 0;
    const auto part = [&](Id id) { return get(id, tokens != kRowMajor && axis == 3 ? graph_.shape(id)[0] : tokens); };
    if (node.primitive == Primitive::kSlice) {
      Shape begin(shape.size());
      begin[axis] = node.first;
      return slice(part(x), begin, shape);
    }
    return function_.apply(
        "concat",
        {{"values", part(x), part(node.inputs[1])}, {"axis", mil::integer(axis)}, {"interleave", mil::truth(false)}},
        shape);
  }

  Variable add(const npu::Node& node) {
    const std::uint32_t tokens = layouts_[node.output];
    const Shape shape = in_layout(graph_.shape(node.output), tokens);
    const std::uint32_t axis = tokens == kRowMajor ? static_cast<std::uint32_t>(shape.size() - 1) : 1;  // along a row
    const float epsilon = std::max(node.epsilon, kMinHalf);
    const auto x = [&] { return get(node.inputs[0], tokens); };
    const auto emit = [&](const char* operation, std::vector<mil::Argument> arguments = {}) {
      arguments.emplace_back("x", x());
      return function_.apply(operation, arguments, shape);
    };
    const auto combine = [&](const char* operation) {
      return emit(operation, {{"y", operand(node.inputs[1], tokens)}});
    };
    const auto vector = [&](std::size_t input) { return constant(node.inputs[input], {shape[axis]}); };
    switch (node.primitive) {
      case Primitive::kAdd: return combine("add");
      case Primitive::kMultiply: return combine("mul");
      case Primitive::kDivide: return combine("real_div");
      case Primitive::kMaximum: return combine("maximum");
      case Primitive::kAbs: return emit("abs");
      case Primitive::kSigmoid: return emit("sigmoid");
      case Primitive::kTanh: return emit("tanh");
      case Primitive::kGelu: return emit("gelu", {{"mode", mil::text("EXACT")}});
      case Primitive::kGeluTanh: return emit("gelu", {{"mode", mil::text("TANH_APPROXIMATION")}});
      case Primitive::kSoftmax: return emit("softmax", {{"axis", mil::integer(axis)}});
      case Primitive::kRowMax:
        return emit("reduce_max", {{"axes", mil::integers({axis})}, {"keep_dims", mil::truth(true)}});
      case Primitive::kRmsNorm:
        return function_.apply(
            "mul",
            {{"x", divide_by_rms(x(), shape, axis, epsilon)}, {"y", constant(node.inputs[1], {1, shape[1], 1, 1})}},
            shape);
      case Primitive::kLayerNorm:
        return emit("layer_norm", {{"axes", mil::integers({axis})},
                                   {"gamma", vector(1)},
                                   {"beta", vector(2)},
                                   {"epsilon", mil::half(epsilon)}});
      case Primitive::kLinear: return convolve(node, x(), shape);
      case Primitive::kMatmul:
        return emit("matmul", {{"y", get(node.inputs[1], kRowMajor)},
                               {"transpose_x", mil::truth(false)},
                               {"transpose_y", mil::truth(node.transposed)}});
      default: return rearrange(node);
    }
  }

  const npu::Graph& graph_;
  WeightFile& weights_;
  mil::Function function_;
  std::vector<std::uint32_t> layouts_;                          // by id: the one that it is made in
  std::map<std::pair<Id, std::uint32_t>, Variable> variables_;  // by id and layout
  std::map<std::pair<Id, Shape>, Variable> constants_;
};

}  // namespace

Shape port_shape(const npu::Graph& graph, Id id) {
  Shape shape = graph.shape(id);
  if (graph.values[id].is_past)
    shape.back() = static_cast<std::uint32_t>(kit::round_up(shape.back(), api::kStateAlignment));
  return shape;
}

Message translate(const npu::Graph& graph, WeightFile& weights) { return Translation(graph, weights).run(); }

}  // namespace nopal::coreml
