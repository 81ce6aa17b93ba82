#pragma once

#include <fmt/core.h>

#include <random>
#include <string>
#include <string_view>

namespace nopal::server {

// One that cannot be guessed.
inline std::string random_id(std::string_view prefix) {
  std::random_device chance;
  return fmt::format("{}{:08x}{:08x}{:08x}", prefix, chance(), chance(), chance());
}

}  // namespace nopal::server
