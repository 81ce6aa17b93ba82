#pragma once

#include <span>
#include <string>
#include <vector>

#include "router/confidence/scorer.h"
#include "support/reporter.h"

namespace nopal::router {

// An answer's evidence, and the verdict on it.
struct Example {
  double doubt = 0;
  std::vector<float> states;
  bool is_right = false;
  std::string kind;
};

// It needs at least one example. The windows are those of their evidence.
Scorer fit_scorer(std::span<const Example> examples, std::size_t window, std::size_t doubt_window, Reporter& reporter);

}  // namespace nopal::router
