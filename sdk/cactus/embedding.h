#pragma once

#include <cstddef>
#include <vector>

namespace nopal::cactus {

// Of length 1, unless it is all zeros. Fails if a value is not finite.
std::vector<float> normalized(const float* values, std::size_t width);

}  // namespace nopal::cactus
