#include "models/vision/resize.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

namespace nopal::vision {
namespace {

// As many as leave room in 32 bits for a byte, and for weights that overshoot.
constexpr int kFractionBits = 22;
constexpr std::int32_t kOneHalf = 1 << (kFractionBits - 1);

double radius_of(Filter filter) { return filter == Filter::kLanczos ? 3 : filter == Filter::kBicubic ? 2 : 1; }

double sinc(double x) { return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x); }

double weight_at(Filter filter, double distance) {
  const double x = std::abs(distance);
  if (x >= radius_of(filter)) return 0;
  if (filter == Filter::kLanczos) return sinc(x) * sinc(x / 3);
  if (filter == Filter::kBilinear) return 1 - x;
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);  // Catmull-Rom
}

struct FixedBlend {
  std::size_t first;
  std::vector<std::int32_t> weights;
};

std::vector<FixedBlend> fixed_blends(std::uint32_t from, std::uint32_t to, Filter filter) {
  std::vector<FixedBlend> all;
  for (const Blend& blend : blends(from, to, filter)) {
    all.push_back({blend.first, {}});
    for (const double weight : blend.weights) all.back().weights.push_back(std::lround(weight * (1 << kFractionBits)));
  }
  return all;
}

std::uint8_t to_byte(std::int32_t sum) { return std::clamp((sum + kOneHalf) >> kFractionBits, 0, 255); }

Image resize_rows(host::ThreadTeam& team, const Image& image, std::uint32_t width, Filter filter) {
  const std::vector<FixedBlend> columns = fixed_blends(image.size.width, width, filter);
  Image result({width, image.size.height});
  team.for_each(image.size.height, [&](std::size_t y, std::uint32_t /*thread*/) {
    std::uint8_t* target = result.at(0, y);
    for (const FixedBlend& column : columns) {
      const std::uint8_t* source = image.at(column.first, y);
      std::array<std::int32_t, kChannels> sums{};
      for (const std::int32_t weight : column.weights) {
        for (std::int32_t& sum : sums) sum += weight * *source++;
      }
      for (const std::int32_t sum : sums) *target++ = to_byte(sum);
    }
  });
  return result;
}

Image resize_columns(host::ThreadTeam& team, const Image& image, std::uint32_t height, Filter filter) {
  constexpr std::size_t kBytesAtOnce = 1024;
  const std::vector<FixedBlend> rows = fixed_blends(image.size.height, height, filter);
  const std::size_t row_bytes = image.size.width * kChannels;
  Image result({image.size.width, height});
  team.for_each(height, [&](std::size_t y, std::uint32_t /*thread*/) {
    for (std::size_t start = 0; start < row_bytes; start += kBytesAtOnce) {
      const std::size_t count = std::min(kBytesAtOnce, row_bytes - start);
      std::array<std::int32_t, kBytesAtOnce> sums{};
      std::size_t source_y = rows[y].first;
      for (const std::int32_t weight : rows[y].weights) {
        const std::uint8_t* source = image.at(0, source_y++) + start;
        for (std::size_t i = 0; i < count; ++i) sums[i] += weight * source[i];
      }
      std::transform(sums.begin(), sums.begin() + count, result.at(0, y) + start, to_byte);
    }
  });
  return result;
}

}  // namespace

std::vector<Blend> blends(std::uint32_t from, std::uint32_t to, Filter filter) {
  const double step = static_cast<double>(from) / to, widening = std::max(step, 1.0);
  const double reach = radius_of(filter) * widening;
  std::vector<Blend> all(to);
  for (std::size_t i = 0; i < to; ++i) {
    const double centre = (static_cast<double>(i) + 0.5) * step;
    const auto nearest = [&](double place) -> std::size_t { return std::clamp<double>(place + 0.5, 0, from); };
    Blend& blend = all[i];
    blend.first = nearest(centre - reach);
    for (std::size_t old = blend.first; old < nearest(centre + reach); ++old) {
      blend.weights.push_back(weight_at(filter, (static_cast<double>(old) - centre + 0.5) / widening));
    }
    const double total = std::accumulate(blend.weights.begin(), blend.weights.end(), 0.0);
    for (double& weight : blend.weights) weight /= total;
  }
  return all;
}

Image resize(host::ThreadTeam& team, const Image& image, Size size, Filter filter) {
  if (size.width == image.size.width) return resize_columns(team, image, size.height, filter);
  Image result = resize_rows(team, image, size.width, filter);
  if (size.height == image.size.height) return result;
  return resize_columns(team, result, size.height, filter);
}

}  // namespace nopal::vision
