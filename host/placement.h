// Which backend runs each op, and why.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "host/runtime.h"
#include "plugin-api/kit/ops.h"

namespace nopal::host {

enum class Phase { kPrefill, kDecode };

struct LayerChoice {
  std::string layer;
  const Backend* backend;
  std::string reason;
};

struct Placement {
  std::vector<LayerChoice> layers;
  std::vector<const Backend*> backend_of_op;  // differs from the layer's where that declined the op
};

Placement place(const Runtime& runtime, std::span<const kit::Op> ops, std::span<const kit::Tensor> outputs,
                const npl_limits& limits, Phase phase);

// Says why, if any matrix is left to a last-resort backend that nobody asked for.
void warn_if_slow(const Runtime& runtime, std::span<const kit::Op> ops, const Placement& placement);

}  // namespace nopal::host
