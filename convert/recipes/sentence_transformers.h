#pragma once

#include "convert/sources/derived.h"
#include "models/cact/writer.h"
#include "models/embedding/bert.h"

namespace nopal::embedding {

// The settings that `Usage` and `Head` read, from the model's sentence-transformers files. Without them it pools by the
// mean, as that library does. The weights of any Dense modules go to `writer`.
Json read_sentence_transformers(const source::DerivedSource& source, const Shape& shape, cact::Writer& writer);

}  // namespace nopal::embedding
