// A fitted scorer and its threshold, as they are kept for one model file.
#pragma once

#include <vector>

#include "router/confidence/report.h"
#include "router/confidence/scorer.h"
#include "router/policy.h"

namespace nopal::router {

struct Calibration {
  Scorer scorer;
  double threshold = kDefaultThreshold;
  std::vector<Outcome> held_out;  // enough to pick another threshold, and nothing of the questions
  bool cloud_was_asked = false;
};

// `model` tells one model file from any other.
void save_calibration(const Path& path, std::uint64_t model, const Calibration& calibration);
Calibration read_calibration(const Path& path, std::uint64_t model);

}  // namespace nopal::router
