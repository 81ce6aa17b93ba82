#include "models/cact/tensor.h"

#include <algorithm>
#include <cstring>

#include "models/cact/format.h"
#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/weights.h"

namespace nopal::cact {

CodebookLayout::CodebookLayout(const Shape& shape)
    : scales_offset(std::max(kAlignment, std::size_t{1} << shape.bits)),
      codes_offset(scales_offset + kit::round_up(shape.rows, kit::kPanelRows) * sizeof(float)) {}

std::size_t stored_bytes(const Shape& shape) {
  const std::size_t lead = kit::is_quantized(shape.type) ? CodebookLayout(shape).codes_offset : 0;
  return lead + kit::weight_bytes(shape.type, shape.bits, shape.rows, shape.columns);
}

Tensor describe(const char* name, const Shape& shape, std::span<const std::byte> stored) {
  npl_weight weight{sizeof weight, name,       shape.type,    shape.rows,
                    shape.columns, shape.bits, stored.data(), stored.size()};
  if (kit::is_quantized(shape.type)) {
    const CodebookLayout layout(shape);
    weight.levels = reinterpret_cast<const std::int8_t*>(stored.data());
    weight.row_scales = reinterpret_cast<const float*>(stored.data() + layout.scales_offset);
    weight.data = stored.data() + layout.codes_offset;
    weight.bytes -= layout.codes_offset;
  }
  return {weight, stored};
}

std::string type_name(const npl_weight& weight) {
  const kit::WeightFormat* format = kit::find_format(weight.type);
  if (format == nullptr) return "bytes";
  return format->name + (kit::has_codes(weight.type) ? std::to_string(weight.bits) : "");
}

OwnedTensor::OwnedTensor(std::string name, const Shape& shape) : name_(std::move(name)), bytes_(stored_bytes(shape)) {
  static_cast<Tensor&>(*this) = describe(name_.c_str(), shape, bytes_);
}

OwnedTensor::OwnedTensor(std::string name, std::uint32_t rows, std::span<const float> values)
    : OwnedTensor(std::move(name), {NPL_F32, 0, rows, static_cast<std::uint32_t>(values.size() / rows)}) {
  std::memcpy(data(), values.data(), bytes_.size());
}

OwnedTensor::OwnedTensor(std::string name, std::span<const std::byte> blob)
    : name_(std::move(name)), bytes_(blob.begin(), blob.end()) {
  static_cast<Tensor&>(*this) = describe(name_.c_str(), {kBlob, 0, 0, 0}, bytes_);
}

}  // namespace nopal::cact
