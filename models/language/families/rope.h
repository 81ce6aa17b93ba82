#pragma once

#include <cstdint>

#include "models/language/families/decoder.h"

namespace nopal {
class JsonFields;
}

namespace nopal::language {

// Sets the rotary frequencies, after whatever scaling the configuration asks for. YaRN multiplies the scale too.
void read_rope(const JsonFields& config, Attention& attention);
// The same, for a model whose sliding and full layers each have their own settings, as Gemma's do.
void read_layer_rope(const JsonFields& config, Attention& attention);

// The same, where the factor says that only the first values of a head turn, even under the default type, as in LFM3.
void read_proportional_layer_rope(const JsonFields& config, Attention& attention);
// For a model that may turn only the first values of a head, and pairs those among themselves. Conversion moves each
// pair half a head apart, by the layout that this returns. `is_long` chooses LongRoPE's long factors.
HeadLayout read_partial_rope(const JsonFields& config, Attention& attention, bool is_long = false);
// The context up to which LongRoPE's short factors hold, or 0 without LongRoPE.
std::uint32_t short_rope_context(const JsonFields& config);
// Ministral 3 sharpens the scores of far positions.
void read_position_factors(const JsonFields& config, std::uint32_t context, Attention& attention);

// The positions that YaRN extends the context to, or 0. Those who add it often leave max_position_embeddings as it was.
double yarn_context(const JsonFields& config);

}  // namespace nopal::language
