// Gives the tensors of Gemma 4's encoders the names and the layout that their graphs read.
#pragma once

#include "convert/sources/derived.h"
#include "models/vision/family.h"

namespace nopal::convert {

// Each module's four limits become two ranges. Call it while the tensors have their published names.
void join_clipping_limits(source::DerivedSource& source);

// Call it once the names have lost their prefixes.
void arrange_gemma4_vision(source::DerivedSource& source, const vision::Family& family);

// An image or a recording has the padding token's embeddings in each layer, so their tokens get those.
void pad_layer_embeddings(source::DerivedSource& source, const Json& config);

}  // namespace nopal::convert
