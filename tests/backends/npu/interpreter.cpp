// An NPU in plain loops, as harsh as half precision allows: every result is rounded, and so is each square in a norm.
// Where a product may use 16-bit integers, it does.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "backends/npu/plugin.h"

namespace nopal::npu {
namespace {

using Floats = std::vector<float>;

float rounded(double x) { return kit::from_half(kit::to_half(static_cast<float>(x))); }
double as_integer(double x, double limit) {
  return limit > 0 ? std::clamp(std::round(x / limit * 32768), -32768.0, 32767.0) * limit / 32768 : x;
}
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// Indexes a tensor as if it had rank 3, and repeats it along its axes of length 1.
struct View {
  View(const Shape& shape, const Floats& values) : values(values.data()) {
    std::copy_backward(shape.begin(), shape.end(), std::end(size));
  }

  float operator()(std::size_t i, std::size_t j, std::size_t k) const {
    return values[((size[0] > 1 ? i : 0) * size[1] + (size[1] > 1 ? j : 0)) * size[2] + (size[2] > 1 ? k : 0)];
  }

  const float* values;
  std::size_t size[3] = {1, 1, 1};
};

double dot(const float* a, const float* b, std::size_t count, std::size_t stride = 1) {
  float sum = 0;
  for (std::size_t i = 0; i < count; ++i) sum += a[i] * b[i * stride];
  return sum;
}

// Of the row of `in[0]` that starts at `x`.
void reduce_row(const Node& node, const std::vector<View>& in, const float* x, float* y) {
  const std::size_t n = in[0].size[2];
  const float largest = *std::max_element(x, x + n);
  double total = 0, mean = 0;
  if (node.primitive == Primitive::kRowMax) {
    *y = largest;
  } else if (node.primitive == Primitive::kSoftmax) {
    for (std::size_t i = 0; i < n; ++i) total += y[i] = std::exp(x[i] - largest);
    for (std::size_t i = 0; i < n; ++i) y[i] /= total;
  } else {
    const bool centered = node.primitive == Primitive::kLayerNorm;
    for (std::size_t i = 0; centered && i < n; ++i) mean += x[i] / static_cast<double>(n);
    for (std::size_t i = 0; i < n; ++i) total += rounded((x[i] - mean) * (x[i] - mean));
    const double deviation = std::sqrt(rounded(total) / n + node.epsilon);
    for (std::size_t i = 0; i < n; ++i) {
      y[i] = (x[i] - mean) / deviation * in[1].values[i] + (centered ? in[2].values[i] : 0);
    }
  }
}

// `axis` counts as View does.
double element(const Node& node, const std::vector<View>& in, std::size_t axis, std::array<std::size_t, 3> at) {
  const auto of = [&](std::size_t input) -> double { return in[input](at[0], at[1], at[2]); };
  const std::size_t depth = in[0].size[2], row = at[0] * in[0].size[1] + at[1];
  switch (node.primitive) {
    case Primitive::kAdd: return of(0) + of(1);
    case Primitive::kMultiply: return of(0) * of(1);
    case Primitive::kDivide: return of(0) / of(1);
    case Primitive::kMaximum: return std::max(of(0), of(1));
    case Primitive::kAbs: return std::abs(of(0));
    case Primitive::kSigmoid: return sigmoid(of(0));
    case Primitive::kTanh: return std::tanh(of(0));
    case Primitive::kGelu: return of(0) * (1 + std::erf(of(0) / std::numbers::sqrt2)) / 2;
    case Primitive::kGeluTanh:
      return of(0) * sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (of(0) + 0.044715 * std::pow(of(0), 3)));
    case Primitive::kLinear:
      return as_integer(dot(in[0].values + row * depth, in[1].values + at[2] * depth, depth), node.output_limit) +
             (in.size() > 2 ? in[2].values[at[2]] : 0);
    case Primitive::kMatmul: {
      const float* b = in[1].values + at[0] * in[1].size[1] * in[1].size[2];
      return node.transposed ? dot(in[0].values + row * depth, b + at[2] * depth, depth)
                             : dot(in[0].values + row * depth, b + at[2], depth, in[1].size[2]);
    }
    case Primitive::kSwapAxes: std::swap(at[axis], at[axis + 1]); return of(0);
    case Primitive::kSlice: at[axis] += node.first; return of(0);
    case Primitive::kConcat:
      if (at[axis] < in[0].size[axis]) return of(0);
      at[axis] -= in[0].size[axis];
      return of(1);
    default: throw std::logic_error("not an elementwise primitive");
  }
}

Floats evaluate(const Graph& graph, const Node& node, const std::vector<Floats>& values) {
  if (node.primitive == Primitive::kReshape) return values[node.inputs[0]];
  std::vector<View> in;
  in.reserve(node.inputs.size());
  for (const Id id : node.inputs) in.emplace_back(graph.shape(id), values[id]);
  Floats integers;
  if (node.input_limit > 0) {
    for (const float x : values[node.inputs[0]]) integers.push_back(as_integer(x, node.input_limit));
    in[0].values = integers.data();
  }
  const Shape& shape = graph.shape(node.output);
  Floats y(element_count(shape));
  const View out(shape, y);
  const std::size_t rows = out.size[1], width = out.size[2];
  const bool by_rows = node.primitive >= Primitive::kSoftmax && node.primitive <= Primitive::kLayerNorm;
  for (std::size_t r = 0; r < y.size() / width; ++r) {
    if (by_rows) reduce_row(node, in, in[0].values + r * in[0].size[2], &y[r * width]);
    for (std::size_t k = 0; !by_rows && k < width; ++k) {
      y[r * width + k] = element(node, in, node.axis + 3 - shape.size(), {r / rows, r % rows, k});
    }
  }
  std::ranges::transform(y, y.begin(), rounded);
  return y;
}

Floats widened(std::span<const Half> halves) {
  Floats values(halves.size());
  std::ranges::transform(halves, values.begin(), kit::from_half);
  return values;
}

class Loops : public Executable {
 public:
  explicit Loops(std::span<const Graph> graphs) : graphs_(graphs) {}

  void execute(const Invocation& call) override {
    const Graph& graph = graphs_[call.graph];
    std::vector<Floats> values;
    values.reserve(graph.values.size());
    for (const Value& value : graph.values) {
      values.push_back(value.constant != nullptr ? widened(value.constant->halves()) : Floats());
    }
    for (std::size_t i = 0; i < call.inputs.size(); ++i) {
      values[graph.inputs[i]] =
          widened({reinterpret_cast<const Half*>(call.inputs[i]), element_count(graph.shape(graph.inputs[i]))});
    }
    for (const Node& node : graph.nodes) values[node.output] = evaluate(graph, node, values);
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      std::ranges::transform(values[graph.outputs[i]], reinterpret_cast<Half*>(call.outputs[i]), kit::to_half);
    }
  }

  std::vector<std::byte> save() const override { return {std::byte{}}; }

 private:
  std::span<const Graph> graphs_;
};

class Interpreter : public Device {
 public:
  explicit Interpreter(const Options& /*options*/) {}

  Traits traits() const override {
    return {.kind = NPL_DEVICE_EMULATOR,
            .description = "plain loops in half precision",
            .shares_weights = true,
            .token_buckets = {1, 8, 32, 1536},
            .context_buckets = {64, 256, 2048}};
  }
  std::unique_ptr<Executable> compile(std::span<const Graph> graphs, const Progress& /*progress*/) override {
    return std::make_unique<Loops>(graphs);
  }
  std::unique_ptr<Executable> restore(std::span<const Graph> graphs, std::span<const std::byte> /*saved*/,
                                      const Progress& progress) override {
    return compile(graphs, progress);
  }
};

}  // namespace
}  // namespace nopal::npu

const npl_plugin* nopal_plugin_entry() {
  static constexpr std::span<const std::string_view> kKeys;
  static const npl_plugin kPlugin = nopal::npu::make_plugin<nopal::npu::Interpreter, kKeys>("interpreter", "1");
  return &kPlugin;
}
