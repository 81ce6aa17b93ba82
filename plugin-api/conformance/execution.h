// Puts a pipeline through a schedule, with every buffer guarded.
#pragma once

#include "plugin-api/conformance/pipeline.h"
#include "plugin-api/conformance/schedule.h"
#include "plugin-api/conformance/trace.h"

namespace nopal::conformance {

// `on_reference` runs the steps that are so marked, on the same state.
Trace execute(const Pipeline& pipeline, const Schedule& schedule, const Pipeline* on_reference = nullptr);

}  // namespace nopal::conformance
