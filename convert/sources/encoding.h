// The ways in which source files store numbers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace nopal::source {

struct Encoding {
  std::string_view name;  // safetensors and GGUF agree on the names that they share
  std::int64_t block_values;
  std::int64_t block_bytes;
  void (*decode)(const std::uint8_t* blocks, std::int64_t block_count, float* out);
};

// Null if it is not supported.
const Encoding* find_encoding(std::string_view name);
// Not among those, since it is no type for weights. Floats hold token ids exactly.
extern const Encoding kTokenIds;
// Every supported name, for messages.
std::string encoding_names();

}  // namespace nopal::source
