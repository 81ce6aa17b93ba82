#pragma once

#include <span>
#include <vector>

#include "router/confidence/scorer.h"
#include "support/reporter.h"

namespace nopal::router {

// An answer's evidence, and the verdict on it.
struct Example {
  double doubt = 0;
  std::vector<float> states;
  bool is_right = false;
};

// It needs some right answers and some wrong ones.
Scorer fit_scorer(std::span<const Example> examples, std::size_t window, Reporter& reporter);

}  // namespace nopal::router
