#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace nopal {

// XXH3, 64 bits. It finds accidents, not forgeries.
std::uint64_t checksum(std::span<const std::byte> bytes, std::uint64_t seed = 0);

inline std::uint64_t checksum(std::string_view text) { return checksum(std::as_bytes(std::span(text))); }

}  // namespace nopal
