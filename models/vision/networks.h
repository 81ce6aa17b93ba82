// The two graphs that turn a tile's patches into rows for the language model.
#pragma once

#include "models/vision/family.h"

namespace nopal::vision {

constexpr const char* kPatchModule = "embeddings.patch_embedding";
constexpr const char* kPositionModule = "embeddings.position_embedding";

struct Networks {
  Networks(const Family& family, const cact::TensorLookup& lookup, std::uint32_t cache_type);

  // A row for each patch. Its inputs are the patch's pixels, row by row, and its position: an index into the learned
  // ones, or where those are resized, a weight for each. By axis, it is an index for its column, one for its row, and a
  // table for RoPE, whose angles are those of the column and then those of the row.
  cact::Builder encoder;
  kit::Tensor encoded;
  // A row for each token. Its input is the encoder's output as it lies, so a token's patches must be consecutive there.
  cact::Builder projector;
  kit::Tensor projected;
};

}  // namespace nopal::vision
