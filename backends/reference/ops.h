// Every op by its formula, in double precision where sums are long.
#pragma once

#include <array>
#include <span>

#include "plugin-api/kit/bindings.h"

namespace nopal::reference {

struct Call {
  const npl_host& host;
  const npl_op& op;
  std::span<const kit::Row> rows;  // of the output, or of the input if there is none
  std::array<const float*, 2> inputs;
  std::array<float*, 2> outputs;
  float* workspace;  // workspace_floats(op) for each thread
};

std::size_t workspace_floats(const npl_op& op, const npl_limits& limits);
void evaluate(const Call& call, const npl_limits& limits);

}  // namespace nopal::reference
