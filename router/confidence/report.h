// How good a confidence is, and where to put its threshold. Whatever is below a threshold is handed off.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace nopal::router {

// Of a question that the scorer was not fitted on.
struct Outcome {
  double confidence;
  double unfitted_confidence;
  bool is_right;
  bool cloud_is_right = true;  // assumed, unless the cloud was asked
};
using Outcomes = std::span<const Outcome>;

struct Estimate {
  double value;
  double low, high;  // at 95%
};

// The chance that a right answer outscores a wrong one, with DeLong's interval. It needs two of each.
std::optional<Estimate> auroc(Outcomes outcomes, double Outcome::* score);
// The mean gap between confidence and accuracy, over ten bins of equal width.
double calibration_error(Outcomes outcomes);

// All are shares of all the questions.
struct OperatingPoint {
  double threshold;
  double handoff_rate;
  double error;           // answered on the device, and wrongly
  double quality;         // answered rightly, by either model
  double random_quality;  // the same, had as many been handed off at random
};

OperatingPoint operating_point(Outcomes outcomes, double threshold);
// From no hand-offs to all, in tenths.
std::vector<OperatingPoint> handoff_curve(Outcomes outcomes);

double threshold_for_handoff_rate(Outcomes outcomes, double most);

constexpr double kGuaranteeLevel = 0.95;
// The lowest threshold at which the error on new questions of the same kind is at most `most`, with a probability of
// kGuaranteeLevel over the choice of these ones.
double threshold_for_error(Outcomes outcomes, double most);

}  // namespace nopal::router
