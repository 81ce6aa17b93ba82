// Directions, rounded to a byte a dimension.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nopal::retrieval {

// A float, which scales the rest to a length of 1, and then an int8 for each value.
std::string pack_vector(std::span<const float> values);

class QueryVector {
 public:
  // At most 16,384 values, or the sums could overflow.
  explicit QueryVector(std::span<const float> values);

  // 0 for bytes that are not a packed vector of this width.
  float cosine(std::string_view packed) const;

 private:
  std::vector<std::int16_t> codes_;
  float scale_;
};

}  // namespace nopal::retrieval
