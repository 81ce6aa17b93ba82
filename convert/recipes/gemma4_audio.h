#pragma once

#include "convert/recipes/encoder_recipe.h"

namespace nopal::speech::gemma4 {

// Null unless the model has an audio encoder, in its configuration and in its tensors.
std::unique_ptr<convert::EncoderRecipe> find_recipe(const source::Source& source);

}  // namespace nopal::speech::gemma4
