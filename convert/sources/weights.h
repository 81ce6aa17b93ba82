// Finds the files of tensors in a folder.
#pragma once

#include "convert/sources/tensor_store.h"

namespace nopal::source {

// Resemblyzer's package has its weights in a file of this name, and no config.json.
constexpr const char* kResemblyzerWeights = "pretrained.pt";

enum class Weights { kModel, kModelIfPresent, kAdapter };

// From safetensors if there are any, and otherwise from PyTorch's files: one file, or the shards that an index lists.
TensorStore open_weights(const Path& folder, Weights which);

}  // namespace nopal::source
