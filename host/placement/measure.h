#pragma once

#include "host/placement/offers.h"
#include "support/reporter.h"

namespace nopal::host {

// Times each kind of layer, in both phases, on every backend that could be chosen for it by cost. Programs made later
// with the same shapes and threads are placed by these times. Throws if the cache cannot keep them.
void measure(const Runtime& runtime, std::span<const kit::Op> ops, std::span<const kit::Tensor> outputs,
             const npl_limits& limits, Reporter& reporter);

// Like `collect_offers`, but first times the accelerators that could be chosen by cost and have no times yet, and the
// CPU to compare them with. Throws a BackendFailure if one of them fails for a reason other than a layer that it cannot
// compile.
Offers collect_measured_offers(const Workload& workload);

}  // namespace nopal::host
