// Rounds a model that cannot write its own calibration input.
#pragma once

#include "models/convert/convert.h"
#include "models/convert/encoder.h"
#include "models/convert/rounded_model.h"

namespace nopal::convert {

// With no `calibration` files, each weight goes to its nearest level.
RoundedFile round_encoder(const host::Runtime& runtime, const Encoder& encoder, const cact::Reader& half,
                          std::span<const Path> calibration, const Options& options, Reporter& reporter);

}  // namespace nopal::convert
