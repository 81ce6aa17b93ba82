#pragma once

#include "convert/recipes/encoder_recipe.h"

namespace nopal::speech::speakers {

// How Resemblyzer's speaker encoder is converted.
std::unique_ptr<convert::EncoderRecipe> make_recipe();

}  // namespace nopal::speech::speakers
