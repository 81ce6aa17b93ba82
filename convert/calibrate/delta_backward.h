// Gradients through the gated delta rule.
#pragma once

#include "convert/calibrate/window.h"

namespace nopal::convert {

struct DeltaGradients {
  const Matrix& x;
  const Matrix& gates;
  const Matrix& dy;
  Matrix& dx;  // these two are added to
  Matrix& d_gates;
};

void delta_backward(host::ThreadTeam& team, const npl_op& op, Windows windows, const DeltaGradients& tensors);

}  // namespace nopal::convert
