// Reads the parts of config.json that families have in common.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "models/language/families/decoder.h"
#include "support/json.h"

namespace nopal::language {

// The sizes and settings that every Family has.
void read_common(const JsonFields& config, Family& family);
// Without a window or frequencies.
Attention read_attention(const JsonFields& config);
inline std::uint32_t read_window(const JsonFields& config) { return config.integer("sliding_window", 1, 1 << 24); }
std::uint32_t read_hidden_width(const JsonFields& config, std::string_view key = "intermediate_size");
// With a softmax, and without a bias or a scale.
Experts read_experts(const JsonFields& config, std::string block);

// For each layer, whether "layer_types" calls it `other` and not "full_attention", or the family's `third` type.
// Without that list, `fallback` says.
std::vector<bool> read_layer_types(const JsonFields& config, std::string_view other,
                                   const std::function<bool(std::uint32_t layer)>& fallback,
                                   std::string_view third = "full_attention");

// Refuses the option by name, unless it is absent or has one of these values.
void require_one_of(const JsonFields& config, std::string_view key, std::initializer_list<Json> supported);

}  // namespace nopal::language
