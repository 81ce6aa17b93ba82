#pragma once

#include <span>
#include <vector>

namespace nopal::source {

// `values` holds whole matrices of this shape, one after another. Each is transposed by itself.
inline std::vector<float> transposed(std::span<const float> values, std::size_t rows, std::size_t columns) {
  std::vector<float> result;
  result.reserve(values.size());
  for (std::size_t first = 0; first < values.size(); first += rows * columns) {
    for (std::size_t column = 0; column < columns; ++column) {
      for (std::size_t row = 0; row < rows; ++row) result.push_back(values[first + row * columns + column]);
    }
  }
  return result;
}

}  // namespace nopal::source
