// From a source model to a .cact file. docs/quantization.md explains the method.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "convert/quantize/options.h"
#include "host/runtime.h"
#include "models/cact/reader.h"
#include "support/file.h"
#include "support/json_fwd.h"
#include "support/reporter.h"

namespace nopal::convert {

// Refuses, by name, an architecture or an option that is not supported.
void check_config(const Json& config);

// Gets a thoroughly converted language model, and returns the calibration of its confidence, or nothing.
using FitConfidence = std::function<std::string(std::shared_ptr<const cact::Reader>)>;

// `source` is a folder or a GGUF file, and `source_name` is what the file will say it came from. `output` appears
// whole or not at all.
void convert(const host::Runtime& runtime, const Path& source, const std::string& source_name, const Path& output,
             const Options& options, Reporter& reporter, const FitConfidence& fit_confidence = {});

}  // namespace nopal::convert
