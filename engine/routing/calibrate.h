// Fits a model's confidence to the owner's questions, and chooses the threshold for hand-offs.
#pragma once

#include <optional>

#include "engine/routing/eval_set.h"
#include "router/confidence/calibration.h"

namespace nopal::engine {

struct CalibrationRequest {
  std::vector<Question> questions;  // without any, only the saved calibration's threshold is chosen again
  std::string system;
  std::optional<std::uint32_t> max_tokens;
  // At most one of these three.
  std::optional<double> max_handoff;
  std::optional<double> max_error;
  bool only_checks = false;  // tests the saved calibration on the questions, and changes nothing
  bool asks_cloud = false;
};

struct HeldOutAnswer {
  std::size_t index;  // of its question
  std::string response;
  double mean_log_probability;
};

struct CalibrationResult {
  router::Calibration calibration;
  std::vector<HeldOutAnswer> answers;  // one for each held-out outcome, if questions were asked
  Path path;                           // empty if nothing was saved
};

CalibrationResult calibrate(Model& model, const CalibrationRequest& request, CallContext& call);

}  // namespace nopal::engine
