// GGUF metadata as config.json and generation_config.json.
#pragma once

#include "convert/sources/gguf_family.h"
#include "convert/sources/gguf_file.h"

namespace nopal::source {

// Whether the tensor is a setting, such as what to divide each RoPE frequency by.
bool is_gguf_setting(std::string_view tensor);

// Fails on any option of the architecture that the result would not express. `store` has GGUF's names.
Json gguf_config(const GgufFile& file, const GgufFamily& family, const TensorStore& store);
// The publisher's sampling settings, as generation_config.json names them.
Json gguf_generation_config(const GgufFile& file);

}  // namespace nopal::source
