// Gives a language model's matrices the layout that the graphs read: fused ones are split, experts are stacked, and
// RoPE's pairs are moved half a head apart.
#pragma once

#include "convert/sources/derived.h"
#include "models/language/families/family.h"

namespace nopal::convert {

void arrange_language(source::DerivedSource& source, const language::Family& family);

}  // namespace nopal::convert
