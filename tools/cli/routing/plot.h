#pragma once

#include <string>
#include <vector>

namespace nopal::cli {

struct CurvePoint {
  double handoff_rate;
  double quality;
};

// An SVG picture of the curve, above the straight line that handing off at random would give.
std::string plot_handoff_curve(const std::vector<CurvePoint>& curve, CurvePoint chosen, bool cloud_was_asked);

}  // namespace nopal::cli
