// Packing and unpacking weights, plainly. Kernels read the same layouts with vector code.
#pragma once

#include <nopal/plugin.h>

#include <cstddef>
#include <cstdint>

namespace nopal::kit {

// `data` is a whole zeroed matrix.
void write_codes(std::byte* data, unsigned bits, std::size_t columns, std::size_t row, const std::uint8_t* codes);
void write_halves(std::byte* data, std::size_t columns, std::size_t row, const float* values);

// One row of a weight of any type.
void read_row(const npl_weight& weight, std::size_t row, float* values);

// The host's NPL_EXT_WEIGHTS.
const npl_ext_weights& weights_extension();

}  // namespace nopal::kit
