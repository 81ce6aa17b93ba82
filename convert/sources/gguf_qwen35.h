// Qwen3.5 in GGUF, whose delta rule has its heads in another order, and may have its projections joined.
#pragma once

#include "convert/sources/gguf_family.h"

namespace nopal::source {

void read_qwen35_options(GgufOptions& options, const TensorStore& store, Json& config);
void restore_qwen35(DerivedSource& source);

}  // namespace nopal::source
