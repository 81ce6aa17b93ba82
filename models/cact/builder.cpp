#include "models/cact/builder.h"

#include "support/checksum.h"
#include "support/error.h"

namespace nopal::cact {

void fail_misfit(const kit::ShapeError& error) {
  fail(ErrorKind::kBadFile, "the model's tensors do not fit together: {}", error.what());
}

kit::Tensor Builder::embedding(kit::Tensor ids, const std::string& module, std::uint32_t rows, std::uint32_t width) {
  const Tensor& table = require(module + ".weight", rows, width);
  const kit::Tensor x = embed(ids, table.weight);
  return table.rotation_scales == nullptr ? x
                                          : rotate(x, table.rotation_scales->weight, table.rotation_mix->weight, true);
}

kit::Tensor Builder::linear(kit::Tensor x, const std::string& module, std::uint32_t width, bool bias) {
  const Tensor& matrix = require(module + ".weight", width, x->width);
  if (matrix.rotation_scales != nullptr) {
    auto& last = last_rotation_;
    if (last.input != x || last.scales != matrix.rotation_scales || last.mix != matrix.rotation_mix) {
      last = {x, matrix.rotation_scales, matrix.rotation_mix,
              rotate(x, matrix.rotation_scales->weight, matrix.rotation_mix->weight)};
    }
    x = last.output;
  }
  return matmul(x, matrix.weight, bias ? &require(module + ".bias", 1, width).weight : nullptr);
}

kit::Tensor Builder::norm(kit::Tensor x, const std::string& module, float epsilon) {
  return rms_norm(x, require(module + ".weight", 1, x->width).weight, epsilon);
}

kit::Tensor Builder::layer_norm(kit::Tensor x, const std::string& module, float epsilon) {
  return Graph::layer_norm(x, floats(module + ".weight", 1, x->width), floats(module + ".bias", 1, x->width), epsilon);
}

const npl_weight& Builder::floats(const std::string& name, std::uint32_t rows, std::uint32_t columns) const {
  return require(name, rows, columns).weight;
}

const npl_weight& Builder::constant(std::string name, std::span<const float> values) {
  OwnedTensor& tensor = constants_.emplace_back(std::move(name), 1, values);
  tensor.weight.checksum = checksum(tensor.stored);
  return tensor.weight;
}

const Tensor& Builder::require(const std::string& name, std::uint32_t rows, std::uint32_t columns) const {
  const Tensor* tensor = lookup_(prefix_ + name);
  if (tensor == nullptr || tensor->weight.type == kBlob) {
    fail(ErrorKind::kBadFile, "the model has no tensor {}, and its configuration needs one of {} by {}", name, rows,
         columns);
  }
  if (tensor->weight.rows != rows || tensor->weight.columns != columns) {
    fail(ErrorKind::kBadFile, "tensor {} is {} by {}, but the model's configuration needs {} by {}", name,
         tensor->weight.rows, tensor->weight.columns, rows, columns);
  }
  return *tensor;
}

}  // namespace nopal::cact
