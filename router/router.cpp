#include "router/router.h"

#include <cerrno>
#include <cstdio>
#include <ctime>
#include <system_error>

#include "support/checksum.h"
#include "support/log.h"

namespace nopal::router {
namespace {

// Without a budget nothing is written.
Path budget_file(const Settings& settings, const Path& folder) {
  if (folder.empty() || settings.policy.handoffs_per_day == kUnlimited) return {};
  return folder / fmt::format("{:016x}.budget", checksum(settings.endpoints[0].base_url));
}

// An obstacle's detail is left out: it may quote the server, and the server may quote the request.
std::string log_line(const Decision& decision) {
  const char* outcome = decision.cause == nullptr ? "local" : decision.obstacle ? decision.obstacle->code() : "cloud";
  return fmt::format(
      R"({{"version":1,"time":{},"subject":"{}","mode":"{}","confidence":{},"threshold":{},"cause":{},"outcome":"{}"}})"
      "\n",
      std::time(nullptr), decision.subject, name_of(decision.mode),
      decision.confidence ? fmt::format("{}", *decision.confidence) : "null", decision.threshold,
      decision.cause != nullptr ? fmt::format("\"{}\"", decision.cause) : "null", outcome);
}

}  // namespace

Router::Router(Settings settings, const Path& folder)
    : settings_(std::move(settings)), budget_(budget_file(settings_, folder)) {
  for (const Endpoint& endpoint : settings_.endpoints) clouds_.emplace_back(endpoint);
}

void Router::set_transport(const HttpTransport& transport) {
  for (CloudClient& cloud : clouds_) cloud.set_transport(transport);
}

std::optional<Obstacle> Router::obstacle(const Policy& policy, const Content& content) {
  if (policy.mode == Mode::kLocal) return Obstacle{false, "the mode is local"};
  for (std::size_t kind = 0; kind < kKindNames.size(); ++kind) {
    if (content.kinds[kind] && !policy.allow[kind]) {
      return Obstacle{false, fmt::format("{} may not leave the device", kKindNames[kind])};
    }
  }
  if (matches_any(policy.keep_local, content.text, true) || matches_any(policy.keep_local, content.other_text, true)) {
    return Obstacle{false, "the request matches a pattern of keep_local"};
  }
  for (std::size_t kind = 0; kind < kKindNames.size(); ++kind) {
    if (content.unsearchable[kind] && !policy.keep_local.empty() && !policy.allow_unsearchable[kind]) {
      return Obstacle{false, fmt::format("keep_local cannot search the request's {0}; to send such content, the owner "
                                         "can add \"{0}\" to allow_unsearchable",
                                         kKindNames[kind])};
    }
  }
  if (std::ranges::none_of(clouds_, [](const CloudClient& cloud) { return cloud.problem().empty(); })) {
    return Obstacle{true, clouds_[0].problem()};
  }
  return spend(0, policy);
}

std::optional<Obstacle> Router::spend(std::int64_t count, const Policy& policy) {
  try {
    if (budget_.spend(count, policy.handoffs_per_day)) return {};
    return Obstacle{false, fmt::format("today's budget of {} hand-offs is spent", policy.handoffs_per_day)};
  } catch (const Error& error) {
    return Obstacle{false, fmt::format("the budget cannot be counted: {}", error.what())};
  }
}

std::optional<Obstacle> Router::hand_off(const Policy& policy, const Content& content,
                                         const std::function<void(CloudClient&)>& send,
                                         const std::function<bool()>& can_try_again) {
  if (auto found = obstacle(policy, content)) return found;
  if (auto found = spend(1, policy)) return found;
  std::string problems;
  for (CloudClient& cloud : clouds_) {
    std::string problem = cloud.problem();
    try {
      if (problem.empty()) {
        send(cloud);
        return {};
      }
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) throw;
      problem = error.what();
    }
    problems += (problems.empty() ? "" : "; then ") + problem;
    if (!can_try_again()) break;
  }
  return Obstacle{true, problems};
}

void Router::record(const Decision& decision, Reporter& reporter) const {
  if (settings_.log.empty() || append_line(settings_.log, log_line(decision))) return;
  const std::string cause = std::generic_category().message(errno);
  reporter.warn(fmt::format("cannot write the router's log {}: {}", settings_.log.string(), cause));
}

}  // namespace nopal::router
