// Seeded numbers that are the same with every compiler and standard library.
#pragma once

#include <cstdint>
#include <initializer_list>

namespace nopal::conformance {

class Random {
 public:
  explicit Random(std::initializer_list<std::uint64_t> seeds) {
    for (const std::uint64_t seed : seeds) state_ = bits() ^ seed;
  }

  std::uint32_t below(std::uint32_t bound) { return static_cast<std::uint32_t>((bits() >> 32) * bound >> 32); }

  // Bell-shaped, with mean 0 and deviation 1: the sum of four uniform numbers.
  float normal() {
    const std::uint64_t r = bits();
    const auto sum = static_cast<int>((r & 0xffff) + (r >> 16 & 0xffff) + (r >> 32 & 0xffff) + (r >> 48));
    return static_cast<float>(sum - 2 * 0xffff) * (1.7320508F / 0x10000);
  }

 private:
  // SplitMix64.
  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }

  std::uint64_t state_ = 0;
};

}  // namespace nopal::conformance
