// What the owner allows. docs/router.md describes each choice.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "router/pattern.h"
#include "support/file.h"

namespace nopal::router {

// From the strictest to the loosest.
enum class Mode { kLocal, kHybrid, kCloud };
constexpr std::array<std::string_view, 3> kModeNames = {"local", "hybrid", "cloud"};
inline std::string_view name_of(Mode mode) { return kModeNames[static_cast<std::size_t>(mode)]; }

enum Kind { kText, kImages, kAudio, kDocuments };
constexpr std::array<std::string_view, 4> kKindNames = {"text", "images", "audio", "documents"};
using Kinds = std::bitset<kKindNames.size()>;

constexpr double kDefaultThreshold = 0.5;
constexpr std::int64_t kUnlimited = INT64_MAX;

// The part that a request may make stricter.
struct Policy {
  Mode mode = Mode::kLocal;
  std::optional<double> threshold;         // by default, the calibration's
  std::optional<double> speech_threshold;  // by default, `threshold`
  std::int64_t handoffs_per_day = kUnlimited;
  Kinds allow = Kinds().set();
  std::vector<Regex> keep_local;
  Kinds allow_unsearchable;  // may leave though keep_local cannot search them
  std::vector<Regex> send_to_cloud;
  double max_complexity = 1;
  bool cloud_on_request = false;  // in hybrid mode, a request may ask for cloud mode
};

// What a request asks for in place of the owner's policy.
struct PolicyOverrides {
  std::optional<Mode> mode;
  std::optional<double> threshold;
  std::optional<std::int64_t> handoffs_per_day;
  std::optional<Kinds> allow;
  std::vector<Regex> keep_local;  // beside the owner's patterns
  bool has_documents = false;     // its own text counts as documents
  bool dry_run = false;           // nothing is sent
  bool retract = false;           // text that may be replaced is streamed, not held back
};

// The owner's policy, as strict as a request makes it. Asking for a looser one is an error. `threshold` is the owner's
// for this kind of request.
Policy narrow_policy(const Policy& owner, double threshold, const PolicyOverrides& request);

struct Endpoint {
  std::string base_url;  // nothing is sent while it is empty
  std::string model;
  std::string transcription_model;  // by default, `model`
  std::string api_key_env;
  double timeout_seconds = 60;  // for one hand-off, its retries included
  int retries = 2;
  int pause_after_failures = 3;
  double pause_seconds = 30;
  std::int64_t reasoning_tokens = 8192;  // that a model which reasons gets beyond a request's limit
};

struct Settings {
  Policy policy;
  std::vector<Endpoint> endpoints = {{}};  // tried in order; never empty
  std::string larger_model;                // on this device, tried before the cloud
  bool auto_calibrate = true;
  Path log;
};

}  // namespace nopal::router
