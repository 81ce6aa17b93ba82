#include "text/sampling/logit_passes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <numbers>

namespace nopal::text {
namespace {

// 128 bits is what every x86-64 and ARM64 CPU has.
using Floats = float __attribute__((vector_size(16)));
using Integers = std::int32_t __attribute__((vector_size(16)));

constexpr std::size_t kLanes = 4;
// Vector code sums up a block; scalar code then looks inside only the blocks that matter.
constexpr std::size_t kBlock = 128;
constexpr float kImpossible = -std::numeric_limits<float>::infinity();

Floats broadcast(float value) { return Floats{value, value, value, value}; }

Floats load(const float* values) {
  Floats vector;
  std::memcpy(&vector, values, sizeof vector);
  return vector;
}

Floats zero_unless(Integers mask, Floats values) {
  return std::bit_cast<Floats>(mask & std::bit_cast<Integers>(values));
}

template <class T>
std::span<T> block_at(std::span<T> values, std::size_t start) {
  return values.subspan(start, std::min(kBlock, values.size() - start));
}

// Folds `map` of each value with `combine`, whose neutral value is `neutral`. Four chains hide the latency.
template <class Map, class Combine>
float reduce(std::span<const float> values, float neutral, Map map, Combine combine) {
  Floats a = broadcast(neutral), b = a, c = a, d = a;
  std::size_t i = 0;
  for (; i + 4 * kLanes <= values.size(); i += 4 * kLanes) {
    a = combine(a, map(load(&values[i])));
    b = combine(b, map(load(&values[i + kLanes])));
    c = combine(c, map(load(&values[i + 2 * kLanes])));
    d = combine(d, map(load(&values[i + 3 * kLanes])));
  }
  for (; i < values.size(); ++i) a = combine(a, map(Floats{values[i], neutral, neutral, neutral}));
  a = combine(combine(a, b), combine(c, d));
  const auto lanes = std::bit_cast<std::array<float, kLanes>>(a);
  return combine(combine(lanes[0], lanes[1]), combine(lanes[2], lanes[3]));
}

float block_largest(std::span<const float> block) {
  // A NaN compares false, so it never replaces `best`.
  return reduce(block, kImpossible, std::identity(), [](auto best, auto next) { return next > best ? next : best; });
}

float block_mass(std::span<const float> all, std::size_t start, float floor, Peaks peaks) {
  if (!peaks.empty() && peaks[start / kBlock] < floor) return 0;
  return reduce(
      block_at(all, start), 0, [floor](Floats weights) { return zero_unless(weights >= floor, weights); }, std::plus());
}

// For exponents from -126 to 0, within 4 parts in a million, and exact at 0.
Floats power_of_two(Floats exponent) {
  // Adding this rounds to a whole number, and leaves that number in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const Floats shifted = exponent + kRounder;
  const Floats x = (exponent - (shifted - kRounder)) * std::numbers::ln2_v<float>;
  const Floats square = x * x;
  const Floats series = (1 + x) + square * ((1.F / 2 + x * (1.F / 6)) + square * (1.F / 24 + x * (1.F / 120)));

  using Bits = std::uint32_t __attribute__((vector_size(16)));
  return std::bit_cast<Floats>(std::bit_cast<Bits>(series) + (std::bit_cast<Bits>(shifted) << 23));
}

}  // namespace

std::size_t peak_count(std::size_t vocabulary) { return (vocabulary + kBlock - 1) / kBlock; }

std::size_t index_of_largest(std::span<const float> logits, Peaks peaks) {
  float largest = kImpossible;
  std::size_t index = 0;
  for (std::size_t start = 0; start < logits.size(); start += kBlock) {
    const float candidate = block_largest(block_at(logits, start));
    if (!peaks.empty()) peaks[start / kBlock] = candidate;
    if (candidate > largest) {
      largest = candidate;
      index = start;
    }
  }
  while (largest != kImpossible && logits[index] != largest) ++index;
  return index;
}

void keep_only(std::span<float> logits, std::span<const std::uint64_t> bits) {
  for (std::size_t start = 0; start < logits.size(); start += 64) {
    const std::span<float> block = logits.subspan(start, std::min<std::size_t>(64, logits.size() - start));
    const std::uint64_t kept = bits[start / 64];
    if (kept == 0) {
      std::ranges::fill(block, kImpossible);
      continue;
    }
    for (std::uint64_t rest = ~kept << (64 - block.size()) >> (64 - block.size()); rest != 0; rest &= rest - 1) {
      block[std::countr_zero(rest)] = kImpossible;
    }
  }
}

float kth_largest(std::span<const float> logits, std::size_t k, std::span<float> scratch, Peaks peaks) {
  float cutoff = kImpossible;
  std::size_t count = 0;
  const auto keep_best = [&] {
    std::nth_element(scratch.begin(), scratch.begin() + (k - 1), scratch.begin() + count, std::greater());
    cutoff = scratch[k - 1];
    count = k;
  };
  for (std::size_t start = 0; start < logits.size(); start += kBlock) {
    if (peaks[start / kBlock] <= cutoff) continue;
    for (const float logit : block_at(logits, start)) {
      if (logit > cutoff) {
        scratch[count++] = logit;
        if (count == scratch.size()) keep_best();
      }
    }
  }
  if (count >= k) keep_best();
  return cutoff;
}

void exponentiate(std::span<float> logits, float largest, float temperature, float cutoff, Peaks peaks) {
  // Smaller weights could never be drawn, and subnormal ones would be slow.
  constexpr float kLowestExponent = -100;
  const float scale = std::min(std::numbers::log2e_v<float> / temperature, std::numeric_limits<float>::max());
  const auto weigh = [=](Floats values) {
    const Floats exponent = (values - largest) * scale;
    const Integers kept = (values >= cutoff) & (exponent >= kLowestExponent);
    return zero_unless(kept, power_of_two(exponent));
  };
  for (std::size_t start = 0; start < logits.size(); start += kBlock) {
    const std::span<float> block = block_at(logits, start);
    if (!peaks.empty() && peaks[start / kBlock] < cutoff) {
      std::memset(block.data(), 0, block.size_bytes());
      peaks[start / kBlock] = 0;
      continue;
    }
    std::size_t i = 0;
    for (; i + kLanes <= block.size(); i += kLanes) {
      const Floats weights = weigh(load(&block[i]));
      std::memcpy(&block[i], &weights, sizeof weights);
    }
    for (; i < block.size(); ++i) block[i] = weigh(broadcast(block[i]))[0];
    if (!peaks.empty()) peaks[start / kBlock] = block_largest(block);
  }
}

double mass_from(std::span<const float> weights, float floor, Peaks peaks) {
  double mass = 0;
  for (std::size_t start = 0; start < weights.size(); start += kBlock) {
    mass += block_mass(weights, start, floor, peaks);
  }
  return mass;
}

std::size_t index_at_mass(std::span<const float> weights, float floor, double target, Peaks peaks) {
  double mass = 0;
  std::size_t start = 0;
  for (; start + kBlock < weights.size(); start += kBlock) {
    const double after = mass + block_mass(weights, start, floor, peaks);
    if (after > target) break;
    mass = after;
  }
  // Summed in this other order the block may fall just short, and then its last eligible weight is the answer.
  std::size_t index = start;
  for (std::size_t i = start; i < std::min(start + kBlock, weights.size()) && mass <= target; ++i) {
    if (weights[i] < floor) continue;
    mass += weights[i];
    index = i;
  }
  return index;
}

}  // namespace nopal::text
