// From the evidence of an answer to a confidence in it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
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
  // With fewer `with` than states, it reads only the first: those after the prompt.
  Reading read(std::span<const float> states, std::span<const float> with) const;

  std::vector<float> means;
  std::vector<float> scales;
  std::vector<float> weights;         // of whether the answer is right
  std::vector<float> prompt_weights;  // of the same, before there is an answer
};

// A kind of request, such as small talk or arithmetic. Doubt means little in the one and much in the other, so each has
// its own odds.
struct RequestKind {
  std::string name;
  double share = 0;            // of the examples
  std::vector<float> weights;  // of whether a prompt is of this kind
  LogOdds after_prompt;
  LogOdds after_answer;  // for the logarithm of the doubt
};

double log_doubt(double doubt);

enum class Verdict { kUndecided, kKeep, kGiveUp };

// A confidence is below 1, so that a threshold of 1 hands off everything. It has six decimals, so that what is reported
// is what was compared.
double rounded_confidence(double chance);

// Only `new_evidence` allocates.
struct Scorer {
  bool is_fitted() const { return window != SIZE_MAX; }
  // A calibration of version 1 has no kinds, and keeps the scores that it always gave.
  bool is_version_1() const { return is_fitted() && kinds.empty(); }
  Evidence new_evidence() const { return {window, doubt_window, probe.weights.size() / 2}; }

  // Fitted, the chance that the answer is right. Unfitted, it only ranks answers.
  double confidence(const Evidence& evidence) const {
    return confidence(evidence.doubt(), evidence.states(), evidence.longest_repeat());
  }
  double confidence(double doubt, std::span<const float> states, std::size_t longest_repeat) const;
  // These two go by the prompt alone, and need kinds.
  double prompt_confidence(std::span<const float> states) const;
  const RequestKind& likeliest_kind(std::span<const float> states) const;

  // Whether the answer so far settles which side of `threshold` it belongs on. The first is for its first token.
  Verdict verdict_on_prompt(const Evidence& evidence, double threshold) const;
  Verdict verdict_on_start(const Evidence& evidence, double threshold) const;

  std::size_t window = SIZE_MAX;        // the tokens of an answer after which it decides
  std::size_t doubt_window = SIZE_MAX;  // those whose doubt counts
  bool decides_on_prompt = false;
  Probe probe;
  std::vector<RequestKind> kinds;

  // Of version 1. The probe's weight falls from 1 at `familiar_novelty` to 0 at twice that.
  LogOdds with_probe;
  LogOdds without_probe;
  double familiar_novelty = 1;
};

// The least confidence that is above this one.
double next_confidence(double confidence);

}  // namespace nopal::router
