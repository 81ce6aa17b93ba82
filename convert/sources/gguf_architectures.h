// The options in which GGUF architectures differ, as config.json's. Each is a GgufFamily's `read_options`.
#pragma once

#include "convert/sources/gguf_family.h"

namespace nopal::source {

void read_llama_options(GgufOptions& options, const TensorStore& store, Json& config);
void read_gemma3_options(GgufOptions& options, const TensorStore& store, Json& config);
void read_gemma4_options(GgufOptions& options, const TensorStore& store, Json& config);
void read_lfm2_options(GgufOptions& options, const TensorStore& store, Json& config);
void read_lfm2_moe_options(GgufOptions& options, const TensorStore& store, Json& config);
void read_lfm3_options(GgufOptions& options, const TensorStore& store, Json& config);
void read_qwen3_moe_options(GgufOptions& options, const TensorStore& store, Json& config);
void read_phi3_options(GgufOptions& options, const TensorStore& store, Json& config);
void read_mistral3_options(GgufOptions& options, const TensorStore& store, Json& config);

}  // namespace nopal::source
