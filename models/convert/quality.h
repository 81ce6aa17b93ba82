#pragma once

#include "models/convert/convert.h"
#include "models/convert/rounded_model.h"
#include "models/convert/segments.h"

namespace nopal::convert {

// Runs the rounded model by the kernels and cache that it will really use, beside its source.
Quality measure_quality(const host::Runtime& runtime, const RoundedModel& model, Windows windows, Reporter& reporter);

}  // namespace nopal::convert
