#include "backends/qnn/translate.h"

#include <algorithm>
#include <bit>
#include <deque>

#include "backends/npu/failure.h"

namespace nopal::qnn {
namespace {

using npu::Primitive;

constexpr std::int32_t kIntegerZero = 1 << 15;

const char* op_type(Primitive primitive) {
  switch (primitive) {
    case Primitive::kAdd: return "ElementWiseAdd";
    case Primitive::kMultiply: return "ElementWiseMultiply";
    case Primitive::kDivide: return "ElementWiseDivide";
    case Primitive::kMaximum: return "ElementWiseMaximum";
    case Primitive::kAbs: return "ElementWiseAbs";
    case Primitive::kSigmoid: return "Sigmoid";
    case Primitive::kTanh: return "Tanh";
    case Primitive::kGelu:
    case Primitive::kGeluTanh: return "Gelu";  // the two are never 0.0005 apart
    case Primitive::kSoftmax: return "Softmax";
    case Primitive::kRowMax: return "ReduceMax";
    case Primitive::kRmsNorm: return "RmsNorm";
    case Primitive::kLayerNorm: return "LayerNorm";
    case Primitive::kLinear: return "FullyConnected";
    case Primitive::kMatmul: return "MatMul";
    case Primitive::kReshape: return "Reshape";
    case Primitive::kSwapAxes: return "Transpose";
    case Primitive::kSlice: return "StridedSlice";
    case Primitive::kConcat: return "Concat";
  }
  return "";
}

// With quantized rows of some other lengths, QAIRT 2.51 gives wrong sums or hangs, and reports nothing.
bool stays_quantized(const npu::Constant& constant) { return constant.is_quantized() && constant.shape()[1] % 32 == 0; }

api::Parameter scalar(const char* name, api::Type type, std::uint32_t bits) {
  api::Parameter parameter{api::Parameter::kScalar, name};
  parameter.scalar = {type, bits};
  return parameter;
}

class Translation {
 public:
  Translation(const Connection& connection, const npu::Graph& graph, api::Handle target, Expanded& expanded)
      : connection_(connection), driver_(connection.driver()), graph_(graph), target_(target), expanded_(expanded) {}

  std::vector<std::uint32_t> run(const npu::Progress& progress) {
    // Finalizing takes most of the time, and says nothing meanwhile.
    const npu::Progress building = progress.begin(0, 4);
    for (npu::Id id = 0; id < graph_.values.size(); ++id) {
      if (graph_.values[id].constant != nullptr) building.begin(id, graph_.values.size());
      tensors_.push_back(create_value(id));
    }
    for (const npu::Node& node : graph_.nodes) add(node);
    progress.begin(1, 4);
    driver_.call(api::kFinalizeGraph, target_, nullptr, nullptr);

    std::vector<std::uint32_t> ids;
    for (const auto* list : {&graph_.inputs, &graph_.outputs}) {
      for (const npu::Id id : *list) ids.push_back(tensors_[id].id);
    }
    return ids;
  }

 private:
  const char* new_name(const char* stem) { return names_.emplace_back(stem + std::to_string(names_.size())).c_str(); }

  api::Tensor create(api::Tensor tensor) const {
    driver_.call(api::kCreateTensor, target_, &tensor);
    return tensor;
  }

  template <class Number>
  api::Tensor create_static(api::Tensor tensor, const std::vector<Number>& values) const {
    tensor.role = api::Role::kStatic;
    tensor.data = values.data();
    tensor.bytes = byte_count(values.size(), sizeof(Number));
    return create(tensor);
  }

  api::Tensor create_value(npu::Id id) {
    const api::Tensor tensor = describe_tensor(graph_, id, names_.emplace_back(tensor_name(id)));
    const npu::Constant* constant = graph_.values[id].constant;
    if (constant == nullptr) return create(tensor);
    if (!stays_quantized(*constant)) return create_static(tensor, halves_.emplace_back(constant->halves()));
    if (!expanded_.contains(constant)) expanded_[constant] = constant->quantized();
    return create_quantized(tensor, expanded_[constant]);
  }

  api::Tensor create_quantized(api::Tensor tensor, const npu::QuantizedMatrix& matrix) {
    const auto rows = static_cast<std::uint32_t>(matrix.scales.size());
    tensor.type = api::Type::kScaledInt8;
    api::Quantization& quantization = tensor.quantization;
    quantization.definition = api::Quantization::kDefined;
    if (matrix.bits < 8) {
      quantization.encoding = api::NarrowPerRow::kEncoding;
      quantization.narrow = {matrix.bits, 0, rows, matrix.scales.data(), nullptr};
    } else {
      std::vector<api::ScaleAndOffset>& pairs = scales_.emplace_back();
      for (const float scale : matrix.scales) pairs.push_back({scale, 0});
      quantization.encoding = api::PerRow::kEncoding;
      quantization.per_row = {0, rows, pairs.data()};
    }
    return create_static(tensor, matrix.values);
  }

  api::Parameter list(const char* name, std::vector<std::uint32_t> values, npu::Shape shape = {},
                      api::Type type = api::Type::kUint32) {
    if (shape.empty()) shape = {static_cast<std::uint32_t>(values.size())};
    const api::Tensor tensor{.name = new_name(name),
                             .type = type,
                             .rank = static_cast<std::uint32_t>(shape.size()),
                             .shape = lists_.emplace_back(shape).data()};
    return {api::Parameter::kTensor, name, {create_static(tensor, lists_.emplace_back(std::move(values)))}};
  }

  // For each axis: where it begins, where it ends, and the step.
  api::Parameter ranges(const npu::Node& slice) {
    const npu::Shape& shape = graph_.shape(slice.output);
    std::vector<std::uint32_t> values;
    for (std::uint32_t axis = 0; axis < shape.size(); ++axis) {
      const std::uint32_t first = axis == slice.axis ? slice.first : 0;
      values.insert(values.end(), {first, first + shape[axis], 1});
    }
    return list("ranges", values, {static_cast<std::uint32_t>(shape.size()), 3}, api::Type::kInt32);
  }

  std::vector<api::Parameter> parameters(const npu::Node& node) {
    const std::uint32_t last_axis = tensors_[node.output].rank - 1;
    switch (node.primitive) {
      case Primitive::kSoftmax: return {scalar("axis", api::Type::kUint32, last_axis)};
      case Primitive::kRowMax: return {list("axes", {last_axis}), scalar("keep_dims", api::Type::kBool, 1)};
      case Primitive::kRmsNorm:
      case Primitive::kLayerNorm:
        return {list("axes", {last_axis}),
                scalar("epsilon", api::Type::kFloat, std::bit_cast<std::uint32_t>(node.epsilon))};
      case Primitive::kMatmul: return {scalar("transpose_in1", api::Type::kBool, node.transposed)};
      case Primitive::kSwapAxes: return {list("perm", npu::permutation(node))};
      case Primitive::kSlice: return {ranges(node)};
      case Primitive::kConcat: return {scalar("axis", api::Type::kUint32, node.axis)};
      default: return {};
    }
  }

  void add_op(const char* type, const std::vector<api::Tensor>& inputs, const api::Tensor& output,
              const std::vector<api::Parameter>& settings = {}) {
    const api::Op op{.name = new_name(type),
                     .type = type,
                     .parameter_count = static_cast<std::uint32_t>(settings.size()),
                     .parameters = settings.data(),
                     .input_count = static_cast<std::uint32_t>(inputs.size()),
                     .inputs = inputs.data(),
                     .output_count = 1,
                     .outputs = &output};
    try {
      // QNN accepts an invalid op when it is added, and sometimes when it is compiled, so it is validated first.
      driver_.call(api::kValidateOp, connection_.backend(), op);
      driver_.call(api::kAddOp, target_, op);
    } catch (const npu::Restarted&) {
      throw;
    } catch (const npu::Failure& failure) {
      throw npu::Failure(failure.status, std::string(type) + ": " + failure.what());
    }
  }

  // A tensor in the shape of a value: of integers that span plus and minus `limit`, or at 0 of halves.
  api::Tensor create_like(npu::Id id, float limit = 0) {
    api::Tensor tensor{.name = new_name("between"), .rank = tensors_[id].rank, .shape = tensors_[id].shape};
    if (limit > 0) {
      tensor.type = api::Type::kScaledUint16;
      tensor.quantization = {api::Quantization::kDefined, api::ScaleAndOffset::kEncoding};
      tensor.quantization.whole = {limit / kIntegerZero, -kIntegerZero};
    }
    return create(tensor);
  }

  // Matrices that share an input share its integers.
  void add_integer_linear(const npu::Node& node) {
    const npu::Id x = node.inputs[0];
    if (!integers_.contains(x)) add_op("Quantize", {tensors_[x]}, integers_[x] = create_like(x, node.input_limit));
    const api::Tensor product = create_like(node.output, node.output_limit);
    add_op(op_type(node.primitive), {integers_[x], tensors_[node.inputs[1]]}, product);
    const bool has_bias = node.inputs.size() > 2;
    const api::Tensor halves = has_bias ? create_like(node.output) : tensors_[node.output];
    add_op("Dequantize", {product}, halves);
    if (has_bias) add_op(op_type(Primitive::kAdd), {halves, tensors_[node.inputs[2]]}, tensors_[node.output]);
  }

  void add(const npu::Node& node) {
    if (node.input_limit > 0 && connection_.settings().uses_integers &&
        stays_quantized(*graph_.values[node.inputs[1]].constant))
      return add_integer_linear(node);
    std::vector<api::Tensor> inputs(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), [&](npu::Id id) { return tensors_[id]; });
    add_op(op_type(node.primitive), inputs, tensors_[node.output], parameters(node));
  }

  const Connection& connection_;
  const Driver& driver_;
  const npu::Graph& graph_;
  api::Handle target_;
  Expanded& expanded_;
  std::vector<api::Tensor> tensors_;  // by value
  std::map<npu::Id, api::Tensor> integers_;
  // What they point to.
  std::deque<std::string> names_;
  std::deque<std::vector<std::uint32_t>> lists_;
  std::deque<std::vector<npu::Half>> halves_;
  std::deque<std::vector<api::ScaleAndOffset>> scales_;
};

}  // namespace

std::uint32_t byte_count(std::size_t elements, std::size_t element_bytes) {
  if (elements > UINT32_MAX / element_bytes) throw std::length_error("a tensor is above QNN's limit of 4 GB");
  return static_cast<std::uint32_t>(elements * element_bytes);
}

std::string tensor_name(npu::Id id) { return "value" + std::to_string(id); }

api::Tensor describe_tensor(const npu::Graph& graph, npu::Id id, const std::string& name) {
  const npu::Shape& shape = graph.shape(id);
  const api::Role role = std::ranges::count(graph.inputs, id) > 0    ? api::Role::kInput
                         : std::ranges::count(graph.outputs, id) > 0 ? api::Role::kOutput
                                                                     : api::Role::kInternal;
  return {.name = name.c_str(), .role = role, .rank = static_cast<std::uint32_t>(shape.size()), .shape = shape.data()};
}

std::vector<std::uint32_t> translate(const Connection& connection, const npu::Graph& graph, api::Handle target,
                                     Expanded& expanded, const npu::Progress& progress) {
  return Translation(connection, graph, target, expanded).run(progress);
}

}  // namespace nopal::qnn
