// Gives a language model's tensors the layout that the graphs read: fused ones are split, experts are stacked,
// RoPE's pairs are moved half a head apart, and each gets its family's Import.
#pragma once

#include "convert/sources/derived.h"
#include "models/language/families/family.h"

namespace nopal::convert {

void arrange_language(source::DerivedSource& source, const language::Family& family);

}  // namespace nopal::convert
