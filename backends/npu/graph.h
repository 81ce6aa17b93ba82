// What a vendor translates: primitives that every NPU has, on dense half-precision tensors of fixed shape.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/npu/constant.h"

namespace nopal::npu {

// An index into Graph::values.
using Id = std::uint32_t;

// Each has one output. Tensors have rank 2 or 3, except for the vectors marked [n].
enum class Primitive {
  // a, b. They have the same rank, and b is repeated along its axes of length 1. Only b can be a constant.
  kAdd,
  kMultiply,
  kDivide,
  kMaximum,
  // x.
  kAbs,
  kSigmoid,
  kTanh,
  kGelu,
  kGeluTanh,
  // x, along its last axis.
  kSoftmax,
  kRowMax,  // which keeps that axis, with length 1
  // x [rows, n], a constant gain [n], and for kLayerNorm a constant bias [n]; `epsilon`. No |x| is above 8, so the
  // squares fit half precision.
  kRmsNorm,
  kLayerNorm,
  // x [rows, k], constant weights [n, k], and perhaps a constant bias [n]. Gives [rows, n].
  kLinear,
  // a [batch, m, k], b [batch, k, n], or b [batch, n, k] if `transposed`. Neither is a constant.
  kMatmul,
  // x, to the output's shape, which may be the same: then it is a copy.
  kReshape,
  // x, of rank 3, with the axes `axis` and `axis` + 1 exchanged.
  kSwapAxes,
  // x, from `first` along `axis`, for as long as the output is.
  kSlice,
  // a, b, along `axis`.
  kConcat
};

struct Node {
  Primitive primitive;
  std::vector<Id> inputs;
  Id output = 0;
  std::uint32_t axis = 0;
  std::uint32_t first = 0;
  bool transposed = false;
  float epsilon = 0;
  // Unless they are 0, a kLinear may round x, and the product before the bias, to 16-bit integers that span plus and
  // minus these.
  float input_limit = 0;
  float output_limit = 0;
};

struct Value {
  Shape shape;
  // Equal constants have one address, in all the graphs of a span, so a vendor can store them once.
  const Constant* constant = nullptr;
  bool is_past = false;  // an input of earlier keys or values, which changes little from one step to the next
};

struct Graph {
  const Shape& shape(Id id) const { return values[id].shape; }

  std::vector<Value> values;
  std::vector<Node> nodes;  // each after those that make its inputs
  std::vector<Id> inputs;
  std::vector<Id> outputs;  // distinct, and each made by a node; later nodes may read them
};

// A kSwapAxes as a permutation: axis i of the output is axis result[i] of the input.
inline std::vector<std::uint32_t> permutation(const Node& node) {
  return node.axis == 0 ? std::vector<std::uint32_t>{1, 0, 2} : std::vector<std::uint32_t>{0, 2, 1};
}

}  // namespace nopal::npu
