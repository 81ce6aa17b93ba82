// Every request to the cloud goes through here, and is checked against the owner's policy.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>

#include "router/budget.h"
#include "router/cloud/client.h"
#include "router/content.h"
#include "support/reporter.h"

namespace nopal::router {

// Why a hand-off cannot happen, or did not.
struct Obstacle {
  bool is_failure;  // of the cloud, rather than a choice of the policy
  std::string detail;

  const char* code() const { return is_failure ? "cloud_failed" : "kept_local"; }
  std::string reason() const { return code() + (": " + detail); }
};

// What became of a completion or a segment of speech.
struct Decision {
  const char* subject;
  Mode mode;
  double threshold;
  std::optional<double> confidence;
  const char* cause = nullptr;  // for a hand-off, if there was any
  std::optional<Obstacle> obstacle;

  bool handed_off() const { return cause != nullptr && !obstacle; }
  bool failed() const { return cause != nullptr && obstacle && obstacle->is_failure; }
};

// Any number of threads may use it.
class Router {
 public:
  // The budget's count is kept in `folder`, unless that is empty.
  Router(Settings settings, const Path& folder);

  const Policy& policy() const { return settings_.policy; }
  const Settings& settings() const { return settings_; }
  bool has_endpoint() const { return !settings_.endpoints[0].base_url.empty(); }
  // For the first endpoint alone, since the others may belong to other providers.
  void set_key(std::string_view key) { clouds_[0].set_key(key); }
  void set_transport(const HttpTransport& transport);

  // What would stop a hand-off now. `policy` is the owner's, or a stricter one.
  std::optional<Obstacle> obstacle(const Policy& policy, const Content& content);
  // Calls `send` if nothing stops it, for one endpoint after another until it succeeds or `can_try_again` says no. Of
  // its errors, only a cancellation is thrown.
  std::optional<Obstacle> hand_off(
      const Policy& policy, const Content& content, const std::function<void(CloudClient&)>& send,
      const std::function<bool()>& can_try_again = [] { return true; });
  // Adds a line to the log, if there is one. It holds nothing of the request or of any answer.
  void record(const Decision& decision, Reporter& reporter) const;

 private:
  std::optional<Obstacle> spend(std::int64_t count, const Policy& policy);

  const Settings settings_;
  std::deque<CloudClient> clouds_;
  Budget budget_;
};

}  // namespace nopal::router
