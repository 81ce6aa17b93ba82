// The WAV file that every server reads, and every build too: 16 bits, one channel, and 16,000 samples a second.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nopal {

std::string to_plain_wav(std::span<const float> samples);
// Nothing for a file that `to_plain_wav` could not have written.
std::optional<std::vector<float>> from_plain_wav(std::string_view file);

}  // namespace nopal
