// The values in a buffer of a graph's input or output: halves, or floats on a device that takes those.
#pragma once

#include <algorithm>
#include <cstddef>

#include "plugin-api/kit/half.h"

namespace nopal::npu {

class Elements {
 public:
  Elements(std::byte* data, std::size_t element_bytes) : data_(data), element_bytes_(element_bytes) {}

  Elements operator+(std::size_t count) const { return {data_ + count * element_bytes_, element_bytes_}; }

  void fill(std::size_t count, float value) const {
    if (are_floats()) {
      std::fill_n(floats(), count, value);
    } else {
      std::fill_n(halves(), count, kit::to_half(value));
    }
  }

  void write(const float* values, std::size_t count, float scale = 1) const {
    if (are_floats()) {
      std::transform(values, values + count, floats(), [scale](float x) { return x * scale; });
    } else {
      std::transform(values, values + count, halves(), [scale](float x) { return kit::to_half(x * scale); });
    }
  }

  void write(const kit::Half* values, std::size_t count) const {
    if (are_floats()) {
      std::transform(values, values + count, floats(), kit::from_half);
    } else {
      std::copy_n(values, count, halves());
    }
  }

  // Undoes `scale`.
  void read(float* values, std::size_t count, float scale) const {
    const float factor = 1 / scale;
    if (are_floats()) {
      std::transform(floats(), floats() + count, values, [factor](float x) { return x * factor; });
    } else {
      std::transform(halves(), halves() + count, values, [factor](kit::Half x) { return kit::from_half(x) * factor; });
    }
  }

 private:
  bool are_floats() const { return element_bytes_ == sizeof(float); }
  float* floats() const { return reinterpret_cast<float*>(data_); }
  kit::Half* halves() const { return reinterpret_cast<kit::Half*>(data_); }

  std::byte* data_;
  std::size_t element_bytes_;
};

}  // namespace nopal::npu
