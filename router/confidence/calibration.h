// A fitted scorer and its threshold, as they are kept for one model file.
#pragma once

#include <string>
#include <string_view>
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

// `model` tells one model file from any other. It is 0 for a calibration that is inside its model's file.
std::string encode_calibration(std::uint64_t model, const Calibration& calibration);
// `name` says in an error where the bytes are from.
Calibration decode_calibration(std::string_view file, std::uint64_t model, std::string_view name);

}  // namespace nopal::router
