#pragma once

#include "convert/calibrate/segments.h"
#include "convert/quantize/quantized_model.h"
#include "models/language/model_file.h"
#include "support/reporter.h"

namespace nopal::convert {

// How far a model is from its source, on text that did not calibrate it.
struct Quality {
  double kl = 0;
  double top1 = 1;
};

// The input of a network's head, for each token of a window.
struct Prediction {
  const language::Network& network;
  View hidden;
  RangeRecorder* ranges = nullptr;  // for the head's tensors
};
Quality compare_predictions(const host::Runtime& runtime, const Window& window, const Prediction& exact,
                            const Prediction& rounded, Reporter& reporter);

// Compares the quantized model with its source, using the kernels and the KV cache type that inference will use.
// `ranges` sees the quantized model's tensors.
Quality measure_quality(const host::Runtime& runtime, const language::ModelFile& source, const QuantizedModel& model,
                        Windows windows, RangeRecorder& ranges, Reporter& reporter);

// A half-precision conversion has no reference to compare with, but its KV cache can overflow where the source's would
// not.
bool has_finite_outputs(const host::Runtime& runtime, const language::ModelFile& model);

}  // namespace nopal::convert
