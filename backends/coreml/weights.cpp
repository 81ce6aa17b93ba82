#include "backends/coreml/weights.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "plugin-api/kit/layout.h"

namespace nopal::coreml {
namespace {

// Moved from the levels to the scales, which would otherwise be too small for half precision.
constexpr float kLevelRange = 128;

// The first index is in the lowest bits.
std::vector<std::uint8_t> pack(const std::vector<std::int8_t>& values, const std::array<std::uint8_t, 256>& index_of,
                               unsigned bits) {
  std::vector<std::uint8_t> bytes(kit::ceil_div(values.size() * bits, 8) + 1);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const unsigned shifted = index_of[static_cast<std::uint8_t>(values[i])] << (i * bits % 8);
    bytes[i * bits / 8] |= shifted;
    bytes[i * bits / 8 + 1] |= shifted >> 8;
  }
  return bytes;
}

}  // namespace

WeightFile::WeightFile(const std::filesystem::path& path) : path_(path), file_(path, std::ios::binary) {
  const api::WeightFileHeader header;
  append(&header, sizeof header);
}

const WeightFile::Blob& WeightFile::halves(const npu::Constant& constant) {
  const auto [entry, is_new] = halves_.try_emplace(&constant);
  if (is_new) entry->second = write(api::kHalf, npu::element_count(constant.shape()), constant.halves().data());
  return entry->second;
}

const WeightFile::Codebook& WeightFile::codebook(const npu::Constant& matrix) {
  const auto [entry, is_new] = codebooks_.try_emplace(&matrix);
  if (is_new) entry->second = write_codebook(matrix);
  return entry->second;
}

WeightFile::Codebook WeightFile::write_codebook(const npu::Constant& matrix) {
  const npl_weight& source = *matrix.matrix();
  const api::Type type = *std::ranges::find_if(api::kIndexTypes, [&](api::Type t) { return t.bits >= source.bits; });
  std::vector<npu::Half> levels(std::size_t{1} << type.bits);
  std::array<std::uint8_t, 256> index_of{};
  for (unsigned code = 0; code < 1U << source.bits; ++code) {
    const std::int8_t level = source.bits == 8 ? static_cast<std::int8_t>(code) : source.levels[code];
    levels[code] = kit::to_half(level / kLevelRange);
    index_of[static_cast<std::uint8_t>(level)] = code;
  }

  const npu::QuantizedMatrix expanded = matrix.quantized();
  std::vector<npu::Half> scales(source.rows);
  std::ranges::transform(expanded.scales, scales.begin(), [](float x) { return kit::to_half(x * kLevelRange); });
  return {write(type, expanded.values.size(), pack(expanded.values, index_of, type.bits).data()),
          write(api::kHalf, levels.size(), levels.data()), write(api::kHalf, scales.size(), scales.data())};
}

WeightFile::Blob WeightFile::write(api::Type type, std::size_t count, const void* data) {
  constexpr std::array<char, alignof(api::BlobRecord)> kPadding{};
  append(kPadding.data(), kit::round_up(size_, kPadding.size()) - size_);
  const std::uint64_t offset = size_, bits = count * type.bits, bytes = kit::ceil_div(bits, 8);
  const api::BlobRecord record{.type = type.in_file,
                               .bytes = bytes,
                               .data_offset = offset + sizeof(api::BlobRecord),
                               .spare_bits = bytes * 8 - bits};
  append(&record, sizeof record);
  append(data, bytes);
  ++blob_count_;
  return {type, offset};
}

void WeightFile::append(const void* data, std::size_t bytes) {
  file_.write(static_cast<const char*>(data), static_cast<std::streamsize>(bytes));
  size_ += bytes;
}

void WeightFile::finish() {
  const api::WeightFileHeader header{blob_count_};
  file_.seekp(0).write(reinterpret_cast<const char*>(&header), sizeof header);
  close_file(file_, path_);
}

void close_file(std::ofstream& file, const std::filesystem::path& path) {
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

}  // namespace nopal::coreml
