#include "backends/cpu/backend.h"

#include <algorithm>
#include <numeric>
#include <string>

#include "backends/cpu/stages.h"
#include "plugin-api/kit/export.h"

namespace nopal::cpu {
namespace {

// With this many columns, a sum of products of up to 255 * 127 still fits 32 bits.
constexpr std::size_t kMaxColumns = 65536;
// The widest tier's vector.
constexpr std::size_t kLanes = 16;

const Kernels& choose(const npl_host& host, std::span<const Tier> tiers) {
  for (std::size_t i = 0; i < host.option_count; ++i) {
    const std::string key = host.option_keys[i], value = host.option_values[i];
    if (key != "kernels") throw std::invalid_argument("unknown option " + key);
    const auto named =
        std::find_if(tiers.begin(), tiers.end(), [&](const Tier& tier) { return tier.kernels->name == value; });
    if (named == tiers.end()) {
      std::string message = "there are no kernels called " + value + "; there are:";
      for (const Tier& tier : tiers) message.append(" ").append(tier.kernels->name);
      throw std::invalid_argument(message);
    }
    tiers = {named, 1};
  }
  for (const Tier& tier : tiers) {
    if (tier.is_supported()) return *tier.kernels;
  }
  throw kit::Unavailable(std::string("this CPU lacks ") + tiers.back().needs);
}

const char* reason_to_decline_matrix(const npl_weight& matrix) {
  if (matrix.type == NPL_F32) return "float32 matrices have no kernel";
  if (matrix.type == NPL_F16 || matrix.type == NPL_GROUPED) return nullptr;
  if (matrix.type != NPL_CODEBOOK) return "the weight format has no kernel";
  if (matrix.columns > kMaxColumns) return "the matrix has more than 65,536 columns";
  return split_levels(matrix) ? nullptr : "the codebook's levels do not fit an even grid of 64";
}

}  // namespace

Backend::Backend(const npl_host& host, npl_device& device, std::span<const Tier> tiers)
    : host(host), kernels(choose(host, tiers)) {
  device.kind = NPL_DEVICE_CPU;
  device.description = kernels.name;
}

const char* Backend::decline_reason(const npl_op& op) {
  switch (op.kind) {
    case NPL_OP_EXPERT_MATMUL:
    case NPL_OP_MATMUL: return reason_to_decline_matrix(*op.weights[0]);
    case NPL_OP_ROTATE:
      return op.weights[0]->columns / op.weights[1]->rows < kLanes ? "the Hadamard order is below 16" : nullptr;
    case NPL_OP_STORE_KV:
    case NPL_OP_ATTENTION:
    case NPL_OP_RELATIVE_ATTENTION:
      return op.state->width % kLanes != 0 || op.state->width > kMaxHeadWidth
                 ? "the head width is not a multiple of 16, up to 512"
                 : nullptr;
    case NPL_OP_DELTA_RULE:
      return kit::parameters<npl_delta_rule>(op).key_width > kMaxDeltaKeyWidth ? "the keys are wider than 256"
                                                                               : nullptr;
    default: return has_row_kernel(op) ? nullptr : "the op has no kernel";
  }
}

std::optional<Levels> split_levels(const npl_weight& matrix) {
  Levels result{{}, 0, 1};
  if (matrix.bits == 8) return result;
  if (matrix.type == NPL_GROUPED) {
    std::iota(result.offsets, result.offsets + (1 << matrix.bits), QuantizedBlock::kBias - (1 << (matrix.bits - 1)));
    return result;
  }
  const std::span levels(matrix.levels, std::size_t{1} << matrix.bits);
  result.base = *std::min_element(levels.begin(), levels.end());  // NOLINT(bugprone-signed-char-misuse)
  int stride = 0;
  for (const std::int8_t level : levels) stride = std::gcd(stride, level - result.base);
  result.stride = std::max(stride, 1);
  for (std::size_t code = 0; code < levels.size(); ++code) {
    const std::size_t offset = (levels[code] - result.base) / result.stride;
    if (offset > kMaxOffset || (matrix.bits == 6 && offset != code)) return std::nullopt;
    if (matrix.bits < 6) result.offsets[code] = static_cast<std::uint8_t>(offset);
  }
  return result;
}

}  // namespace nopal::cpu
