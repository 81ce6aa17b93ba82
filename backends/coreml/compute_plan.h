// Core ML runs any op on the CPU without a word. Its compute plan says which.
#pragma once

#include "backends/coreml/runtime.h"

namespace nopal::coreml {

// A warning that names the ops of one function that are off the Neural Engine. Empty if there are none, or if Core ML
// gives no plan.
std::string ops_off_the_engine(const Runtime& runtime, Object url, Object configuration, const std::string& function);

}  // namespace nopal::coreml
