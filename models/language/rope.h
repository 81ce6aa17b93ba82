#pragma once

#include <cstdint>
#include <vector>

namespace nopal {
class JsonFields;
}

namespace nopal::language {

// The rotary frequencies of one head, after whatever scaling the configuration asks for.
std::vector<float> rope_frequencies(const JsonFields& config, std::uint32_t head_width);

}  // namespace nopal::language
