// Rounds a whole model.
#pragma once

#include "models/convert/convert.h"
#include "models/convert/rounded_model.h"
#include "models/convert/segments.h"

namespace nopal::convert {

// Quickly and without calibration, which is good enough only from about 6 bits up.
RoundedModel quantize_plainly(const host::Runtime& runtime, const language::ModelFile& source, unsigned bits,
                              Reporter& reporter);

RoundedModel quantize(const host::Runtime& runtime, const language::ModelFile& source, Windows calibration,
                      const Options& options, const Path& temporary_folder, Reporter& reporter);

}  // namespace nopal::convert
