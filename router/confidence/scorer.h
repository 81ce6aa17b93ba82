// From the evidence of an answer to a confidence in it.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "router/confidence/evidence.h"

namespace nopal::router {

// The log-odds that an answer is right.
struct LogOdds {
  double bias = 0;
  double per_doubt = 0;
  double per_probe = 0;

  double at(double doubt, double probe) const { return bias + per_doubt * doubt + per_probe * probe; }
};

// Linear, over the states in standard units.
struct Probe {
  struct Reading {
    double value;
    double novelty;  // the mean square of those units: about 1 for questions like those of the fit
  };

  Reading read(std::span<const float> states) const;

  std::vector<float> means;
  std::vector<float> scales;
  std::vector<float> weights;
};

// A confidence is below 1, so that a threshold of 1 hands off everything. It has six decimals, so that what is reported
// is what was compared.
struct Scorer {
  bool is_fitted() const { return window != SIZE_MAX; }
  Evidence new_evidence() const { return {window, probe.weights.size() / 2}; }

  // Fitted, the chance that the answer is right. Unfitted, it only ranks answers. These allocate nothing.
  double confidence(const Evidence& evidence) const {
    return confidence(evidence.doubt(), evidence.states(), evidence.longest_repeat());
  }
  double confidence(double doubt, std::span<const float> states, std::size_t longest_repeat) const;
  // Whether the rest of the answer cannot be expected to lift it to `threshold`.
  bool is_hopeless(const Evidence& evidence, double threshold) const;

  std::size_t window = SIZE_MAX;  // the tokens of an answer that it judges
  Probe probe;
  LogOdds with_probe;
  LogOdds without_probe;
  double familiar_novelty = 1;  // the probe's say fades from here, and is gone at twice this
};

// The least confidence that is above this one.
double next_confidence(double confidence);

}  // namespace nopal::router
