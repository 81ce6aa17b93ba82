#include "models/cact/ranges.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <ranges>

#include "support/checksum.h"

namespace nopal::cact {
namespace {

bool is_named_by_weight(const npl_op& op) {
  return kit::is_matmul(op) || op.kind == NPL_OP_EMBED || op.kind == NPL_OP_RMS_NORM || op.kind == NPL_OP_LAYER_NORM;
}

std::uint64_t with_name(std::uint64_t key, std::string_view name) {
  return checksum(std::as_bytes(std::span(name)), key);
}

}  // namespace

std::uint64_t range_key(std::span<const kit::Op> ops, kit::Tensor tensor) {
  std::uint64_t key = 0;
  for (const kit::Op next : std::views::reverse(ops)) {
    const npl_op& op = *next;
    const auto output =
        static_cast<std::uint32_t>(std::ranges::find(kit::outputs(op), tensor) - kit::outputs(op).begin());
    if (output == op.output_count) continue;
    const std::array step{op.kind, output, tensor->width};
    key = checksum(std::as_bytes(std::span(step)), key);
    if (is_named_by_weight(op)) return with_name(key, op.weights[0]->name);
    tensor = kit::inputs(op).back();
  }
  return with_name(key, tensor->name);
}

std::optional<Range> find_range(std::span<const std::byte> stored, std::uint64_t key) {
  for (std::size_t begin = 0, end = stored.size() / sizeof(Range); begin < end;) {
    const std::size_t middle = (begin + end) / 2;
    Range range{};
    std::memcpy(&range, &stored[middle * sizeof range], sizeof range);
    if (range.key < key) {
      begin = middle + 1;
    } else if (range.key > key) {
      end = middle;
    } else {
      const bool makes_sense =
          range.low <= range.high && range.typical >= 0 && std::isfinite(range.high - range.low + range.typical);
      return makes_sense ? std::optional(range) : std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace nopal::cact
