// A vision-language model is converted in two parts: the language model and the vision encoder.
#pragma once

#include <memory>

#include "convert/recipes/encoder_recipe.h"

namespace nopal::vision {

bool sees(const Json& config);
bool sees(const source::Source& source);

// The functions below are only for vision-language models.
std::unique_ptr<convert::EncoderRecipe> read_recipe(const Json& config);
// As the config.json of its language model alone.
Json language_config(const Json& config);
std::unique_ptr<source::Source> language_source(std::unique_ptr<source::Source> whole);

}  // namespace nopal::vision
