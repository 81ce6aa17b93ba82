// Runs a few ops on made-up data, to time them.
#pragma once

#include "host/placement/placement.h"

namespace nopal::host {

struct Trial {
  std::span<const kit::Op> ops;
  std::span<const kit::Tensor> outputs;
  std::span<const Backend* const> backend_of_op;
  bool with_half_state = false;
};

// For one sequence, the fastest of several runs: of a step of `limits.tokens`, and of a step of one token. It compiles
// the ops once. Throws a BackendFailure.
ByPhase<double> time_trial(const Runtime& runtime, const Trial& trial, npl_limits limits);

}  // namespace nopal::host
