// Converts Gemma 4's assistant.
#pragma once

#include "convert/recipes/encoder_recipe.h"

namespace nopal::language {

std::unique_ptr<convert::EncoderRecipe> read_assistant_recipe(const Json& config);

}  // namespace nopal::language
