// Quantizes a language model.
#pragma once

#include "convert/calibrate/checkpoints.h"
#include "convert/calibrate/segments.h"
#include "convert/quantize/options.h"
#include "convert/quantize/quantized_model.h"
#include "models/language/model_file.h"
#include "support/reporter.h"

namespace nopal::convert {

// Round-to-nearest quantization. It is fast, but accurate enough only from about 6 bits up.
QuantizedModel quantize_uncalibrated(const host::Runtime& runtime, const language::ModelFile& source, unsigned bits,
                                     Reporter& reporter);

QuantizedModel quantize(const host::Runtime& runtime, const language::ModelFile& source, Windows calibration,
                        const Options& options, const Path& temporary_folder, const Checkpoints& checkpoints,
                        Reporter& reporter);

// Runs all but the head on a sample of the windows.
void record_ranges(const host::Runtime& runtime, const QuantizedModel& model, Windows calibration,
                   RangeRecorder& ranges, Reporter& reporter);

}  // namespace nopal::convert
