#include "plugin-api/conformance/model.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "plugin-api/conformance/verdict.h"
#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/weights.h"

namespace nopal::conformance {
namespace {

npl_weight describe(const char* name, Format format, std::uint32_t rows, std::uint32_t columns, const void* data) {
  return {sizeof(npl_weight),
          name,
          format.type,
          rows,
          columns,
          format.bits,
          data,
          kit::weight_bytes(format.type, format.bits, rows, columns)};
}

}  // namespace

std::string Format::name() const {
  return type == NPL_F32 ? "f32" : type == NPL_F16 ? "f16" : text(type == NPL_GROUPED ? "grouped" : "codebook", bits);
}

std::vector<Format> all_formats() {
  std::vector<Format> formats{{NPL_F32}, {NPL_F16}};
  for (const std::uint32_t bits : {1, 2, 3, 4, 5, 6, 8}) formats.push_back(codebook_format(bits));
  for (const std::uint32_t bits : {2, 4, 8}) formats.push_back({NPL_GROUPED, bits});
  return formats;
}

void fill_normal(Random& random, std::uint32_t /*position*/, std::span<float> row) {
  for (float& value : row) value = random.normal();
}

void fill_some_zeros(Random& random, std::uint32_t position, std::span<float> row) {
  for (float& value : row) value = position % 3 == 0 ? 0 : random.normal();
}

void fill_routes(Random& random, std::uint32_t /*position*/, std::span<float> row) {
  for (float& value : row) value = random.below(3) == 0 ? random.normal() : 0;
}

kit::Tensor Model::input(std::uint32_t width, Fill fill) {
  return inputs_.emplace(graph.input(text("x", inputs_.size()), NPL_F32, width), std::move(fill)).first->first;
}

kit::Tensor Model::ids(std::uint32_t bound) {
  const auto fill = [bound](Random& random, std::uint32_t position, std::span<float> row) {
    row[0] = std::bit_cast<float>(position == 0 ? bound - 1 : position == 1 ? 0 : random.below(bound));
  };
  return inputs_.emplace(graph.input("ids", NPL_I32, 1), fill).first->first;
}

// The graph is this model's own, so its structs may be written to.
void Model::calibrate(const Ranges& ranges) {
  for (const kit::Op op : graph.ops()) {
    for (const std::span tensors : {kit::inputs(*op), kit::outputs(*op)}) {
      for (const kit::Tensor tensor : tensors) {
        const auto range = ranges.find(tensor->id);
        if (range == ranges.end()) continue;
        const_cast<npl_tensor*>(tensor)->low = range->second.low;
        const_cast<npl_tensor*>(tensor)->high = range->second.high;
      }
    }
    if (kit::is_matmul(*op))
      const_cast<npl_weight*>(op->weights[0])->input_max = std::max(-op->inputs[0]->low, op->inputs[0]->high);
  }
}

template <class T>
const T* Model::constant(const char* name, const std::vector<T>& values) {
  // The ABI promises weights an alignment of only 4 bytes.
  const std::size_t gap = guard_ == Guard::kBefore ? 4 : 0;
  GuardedBuffer& buffer = constants_.emplace_back(name, values.size() * sizeof(T), guard_, gap);
  std::copy(values.begin(), values.end(), buffer.data<T>());
  buffer.allow(Access::kRead);
  return buffer.data<T>();
}

npl_weight Model::floats(std::uint32_t rows, const std::vector<float>& values) {
  return describe("floats", {NPL_F32}, rows, values.size() / rows, constant("float weights", values));
}

npl_weight Model::vector(std::uint32_t length, float mean, float deviation) {
  return floats(1, normals(length, mean, deviation));
}

npl_weight Model::matrix(Format format, std::uint32_t rows, std::uint32_t columns) {
  if (kit::has_codes(format.type)) {
    return coded(format, rows, columns, [&](std::size_t, std::size_t) { return random_.below(1U << format.bits); });
  }
  const std::vector<float> values = normals(std::size_t{rows} * columns, 0, 1 / std::sqrt(columns));
  if (format.type == NPL_F32) return floats(rows, values);
  std::vector<std::byte> data(kit::weight_bytes(NPL_F16, 0, rows, columns));
  for (std::size_t row = 0; row < rows; ++row) kit::write_halves(data.data(), columns, row, &values[row * columns]);
  return describe("halves", format, rows, columns, constant("half weights", data));
}

npl_weight Model::extreme_matrix(Format format, std::uint32_t rows, std::uint32_t columns) {
  const unsigned lowest = format.bits == 8 ? 0x80 : 0, highest = format.bits == 8 ? 0x7f : (1U << format.bits) - 1;
  return coded(format, rows, columns, [&](std::size_t row, std::size_t column) {
    return (row % 4 < 2 ? row : row + column) % 2 == 0 ? highest : lowest;
  });
}

npl_weight Model::rope_frequencies(std::uint32_t head_width) {
  std::vector<float> frequencies(head_width / 2);
  for (std::size_t i = 0; i < frequencies.size(); ++i) frequencies[i] = std::pow(1e5, -2.0 * i / head_width);
  return floats(1, frequencies);
}

bool Model::is_tap(kit::Tensor tensor) const { return std::count(taps_.begin(), taps_.end(), tensor) > 0; }

bool Model::is_output(kit::Tensor tensor) const {
  const auto uses = [&](kit::Op op) { return std::count(op->inputs, op->inputs + op->input_count, tensor) > 0; };
  return is_tap(tensor) || std::none_of(graph.ops().begin(), graph.ops().end(), uses);
}

npl_weight Model::coded(Format format, std::uint32_t rows, std::uint32_t columns, const Code& code) {
  if (format.type == NPL_CODEBOOK) return codebook(format, rows, columns, code);
  const int half_range = 1 << (format.bits - 1);
  std::vector<std::byte> data(kit::weight_bytes(format.type, format.bits, rows, columns));
  std::vector<std::int8_t> integers(columns);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column)
      integers[column] = static_cast<std::int8_t>(code(row, column) - (format.bits == 8 ? 0 : half_range));
    // Scales of either sign, as in GGUF files.
    const std::vector<float> scales =
        normals(kit::ceil_div(columns, kit::kBlockColumns), 0, 2 / (half_range * std::sqrt(columns)));
    kit::write_grouped(data.data(), format.bits, columns, row, integers.data(), scales.data());
  }
  return describe("integers", format, rows, columns, constant("weight integers", data));
}

npl_weight Model::codebook(Format format, std::uint32_t rows, std::uint32_t columns, const Code& code) {
  const std::vector<std::int8_t> levels = make_levels(format);
  const double squares = std::inner_product(levels.begin(), levels.end(), levels.begin(), 0.0);
  const double unit = 1 / std::sqrt(squares / levels.size() * columns);
  std::vector<std::byte> data(kit::weight_bytes(format.type, format.bits, rows, columns));
  std::vector<float> scales(kit::round_up(rows, kit::kPanelRows));
  std::vector<std::uint8_t> codes(columns);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column) codes[column] = code(row, column);
    kit::write_codes(data.data(), format.bits, columns, row, codes.data());
    scales[row] = unit * (1 + random_.normal() / 4);
  }
  npl_weight weight = describe("codes", format, rows, columns, constant("weight codes", data));
  weight.levels = constant("levels", levels);
  weight.row_scales = constant("row scales", scales);
  return weight;
}

std::vector<std::int8_t> Model::make_levels(Format format) {
  const int count = 1 << format.bits;
  std::vector<std::int8_t> levels;
  for (int code = 0; code < count; ++code) {
    // Evenly spread from 0 to 63, but for a nudge where there is room.
    const bool nudged = count < 32 && code > 0 && code < count - 1;
    const int strides = code * 63 / (count - 1) + (nudged ? static_cast<int>(random_.below(3)) - 1 : 0);
    const int level = format.bits == 8                        ? code
                      : format.levels == Levels::kConsecutive ? code - count / 2
                      : format.levels == Levels::kOdd         ? 2 * strides - 63
                      : format.levels == Levels::kWide        ? 4 * strides - 126
                                                              : static_cast<int>(random_.below(256));
    levels.push_back(static_cast<std::int8_t>(level));
  }
  return levels;
}

std::vector<float> Model::normals(std::size_t count, float mean, float deviation) {
  std::vector<float> values(count);
  for (float& value : values) value = mean + deviation * random_.normal();
  return values;
}

}  // namespace nopal::conformance
