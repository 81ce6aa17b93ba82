// Compares a backend's results with the CPU's. It uses the real inputs, because only those reveal overflow in half
// precision.
#pragma once

#include <vector>

#include "host/execution/program.h"

namespace nopal::host {

// Call when the span has just run. The first time ever, and whenever an output is not finite, this runs it on the CPU
// too, and throws a BackendFailure if the outputs or the state differ.
void cross_check(const Program& program, const BoundSpan& span, Phase phase, const npl_run& whole);

// The backends that an earlier check found wrong on these ops, and those that have hung.
std::vector<BackendExclusion> failed_earlier_checks(const Runtime& runtime, std::span<const kit::Op> ops);

}  // namespace nopal::host
