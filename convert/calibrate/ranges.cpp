#include "convert/calibrate/ranges.h"

#include <algorithm>

#include "models/cact/ranges.h"
#include "plugin-api/kit/layout.h"

namespace nopal::convert {
namespace {

constexpr std::size_t kRowsInTask = 16;

}  // namespace

void RangeRecorder::Seen::merge(const Seen& other) {
  low = std::min(low, other.low);
  high = std::max(high, other.high);
  log_powers += other.log_powers;
  rows += other.rows;
}

void RangeRecorder::add(std::span<const kit::Op> ops, kit::Tensor tensor, std::span<const float> values) {
  if (tensor->type != NPL_F32) return;
  const std::size_t width = tensor->width, rows = values.size() / width;
  std::vector<Seen> parts(kit::ceil_div(rows, kRowsInTask));
  parallel(team_, parts.size(), [&](std::size_t part) {
    Seen seen;
    for (std::size_t r = part * kRowsInTask; r < std::min(rows, (part + 1) * kRowsInTask); ++r) {
      const std::span row = values.subspan(r * width, width);
      const auto [low, high] = extremes(row);
      const float power = dot(row.data(), row.data(), width) / static_cast<float>(width);
      seen.merge(power == 0 ? Seen{low, high} : Seen{low, high, std::log(power), 1});
    }
    parts[part] = seen;
  });
  Seen& all = seen_[cact::range_key(ops, tensor)];
  for (const Seen& part : parts) all.merge(part);
}

std::unique_ptr<cact::OwnedTensor> RangeRecorder::blob(const std::string& component) const {
  std::vector<cact::Range> ranges;
  for (const auto& [key, seen] : seen_) {
    // A geometric mean, since a first token can be a thousand times the size of the others.
    const double typical = std::exp(seen.log_powers / static_cast<double>(2 * seen.rows));
    if (std::isfinite(typical)) ranges.push_back({key, seen.low, seen.high, static_cast<float>(typical)});
  }
  return std::make_unique<cact::OwnedTensor>(component + "/" + cact::kRanges, std::as_bytes(std::span(ranges)));
}

}  // namespace nopal::convert
