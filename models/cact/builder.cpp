#include "models/cact/builder.h"

#include "models/cact/ranges.h"
#include "plugin-api/kit/weights.h"
#include "support/checksum.h"
#include "support/error.h"

namespace nopal::cact {

void fail_misfit(const kit::ShapeError& error) {
  fail(ErrorKind::kBadFile, "the model's tensors do not fit together: {}", error.what());
}

Builder::Builder(TensorLookup lookup, const std::string& component)
    : lookup_(std::move(lookup)), prefix_(component + "/") {
  if (const Tensor* ranges = lookup_(prefix_ + kRanges)) ranges_ = ranges->stored;
}

void Builder::on_tensor(kit::Tensor tensor) {
  if (ranges_.empty()) return;
  if (const std::optional<Range> range = find_range(ranges_, range_key(ops(), tensor))) {
    set_range(tensor, range->low, range->high);
    set_typical(tensor, range->typical);
  }
}

kit::Tensor Builder::embedding(kit::Tensor ids, const std::string& module, std::uint32_t rows, std::uint32_t width) {
  const Tensor& table = require(module + ".weight", rows, width);
  kit::Tensor x = embed(ids, table.weight);
  if (const Tensor* scales = lookup_(prefix_ + module + kGroupScales)) {
    const std::uint32_t groups = std::max(scales->weight.columns, 1U);
    const kit::Tensor factors = embed(ids, floats(module + kGroupScales, rows, groups));
    x = activation(NPL_IDENTITY, repeat_columns(factors, width), x);
  }
  return table.rotation_scales == nullptr ? x
                                          : rotate(x, table.rotation_scales->weight, table.rotation_mix->weight, true);
}

kit::Tensor Builder::linear(kit::Tensor x, const std::string& module, std::uint32_t width, bool bias) {
  const Tensor& matrix = require(module + ".weight", width, x->width);
  const std::array<float, 2> limits = limits_of(module);
  if (limits[0] > 0) {
    if (last_clamp_.input != x || last_clamp_.limit != limits[0]) last_clamp_ = {x, limits[0], limit(x, limits[0])};
    x = last_clamp_.output;
  }
  x = matmul(rotate_for(matrix, x), matrix.weight, bias ? &require(module + ".bias", 1, width).weight : nullptr);
  return limits[1] > 0 ? limit(x, limits[1]) : x;
}

kit::Tensor Builder::clipped_linear(kit::Tensor x, const std::string& module, std::uint32_t width) {
  const auto clip = [&](kit::Tensor values, const std::string& range) {
    return has(range) ? clamp(values, floats(range, 1, 2)) : values;
  };
  return clip(linear(clip(x, module + kInputRange), module + ".linear", width), module + kOutputRange);
}

kit::Tensor Builder::expert_linear(kit::Tensor x, kit::Tensor routes, const std::string& module, std::uint32_t slots,
                                   std::uint32_t width, std::uint32_t columns) {
  const Tensor& matrices = require(module + ".weight", routes->width * width, columns);
  return expert_matmul(rotate_for(matrices, x), routes, matrices.weight, slots);
}

kit::Tensor Builder::rotate_for(const Tensor& matrix, kit::Tensor x) {
  if (matrix.rotation_scales == nullptr) return x;
  auto& last = last_rotation_;
  if (last.input != x || last.scales != matrix.rotation_scales || last.mix != matrix.rotation_mix) {
    last = {x, matrix.rotation_scales, matrix.rotation_mix,
            rotate(x, matrix.rotation_scales->weight, matrix.rotation_mix->weight)};
  }
  return last.output;
}

std::array<float, 2> Builder::limits_of(const std::string& module) const {
  std::array<float, 2> limits{};
  if (!has(module + kActivationLimits)) return limits;
  const npl_weight& stored = floats(module + kActivationLimits, 1, 2);
  if (stored.data != nullptr) kit::read_row(stored, 0, limits.data());
  return limits;
}

// bound - relu(2 bound - relu(x + bound)), in ops that every backend has.
kit::Tensor Builder::limit(kit::Tensor x, float bound) {
  const auto filled = [&, width = x->width](float value) {
    const npl_weight*& vector = filled_[{width, value}];
    if (vector == nullptr) vector = &constant(fmt::format("{} times {}", width, value), std::vector(width, value));
    return vector;
  };
  x = activation(NPL_RELU, affine(x, *filled(1), filled(bound)));
  x = activation(NPL_RELU, affine(x, *filled(-1), filled(2 * bound)));
  return affine(x, *filled(-1), filled(bound));
}

// By a matrix of zeros and ones, since no op broadcasts.
kit::Tensor Builder::repeat_columns(kit::Tensor x, std::uint32_t width) {
  const std::uint32_t columns = x->width;
  if (width % columns != 0) fail(ErrorKind::kBadFile, "rows of {} values cannot have {} scales each", width, columns);
  OwnedTensor& matrix =
      constants_.emplace_back(fmt::format("{} repeated to {}", columns, width), Shape{NPL_F16, 0, width, columns});
  for (std::uint32_t row = 0; row < width; ++row) {
    std::vector<float> values(columns);
    values[row / (width / columns)] = 1;
    kit::write_halves(matrix.data(), columns, row, values.data());
  }
  matrix.weight.checksum = checksum(matrix.stored);
  return matmul(x, matrix.weight);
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
