#include "router/settings.h"

#include <algorithm>

#include "support/json.h"
#include "support/url.h"

namespace nopal::router {
namespace {

constexpr std::int64_t kMaxMilliseconds = 86'400'000;

std::size_t index_in(std::span<const std::string_view> names, const Setting& value) {
  return std::ranges::find(names, value.one_of({names.begin(), names.end()})) - names.begin();
}

void add_patterns(const Setting& list, std::vector<Regex>& patterns) {
  for (const Setting& item : list.items()) {
    const std::string source = item.string();
    try {
      patterns.push_back(compile_pattern(source));
    } catch (const Error& error) {
      item.reject(error.what());
    }
  }
}

Kinds read_kinds(const Setting& list) {
  Kinds kinds;
  for (const Setting& kind : list.items()) kinds.set(index_in(kKindNames, kind));
  return kinds;
}

Mode read_mode(const Setting& value) { return static_cast<Mode>(index_in(kModeNames, value)); }

// The keys that the owner and a request share.
template <class Target>
void read_shared_key(const std::string& key, const Setting& value, Target& policy) {
  if (key == "mode") policy.mode = read_mode(value);
  if (key == "threshold") policy.threshold = value.number(0, 1);
  if (key == "handoffs_per_day") policy.handoffs_per_day = value.integer(0, INT32_MAX);
  if (key == "allow") policy.allow = read_kinds(value);
  if (key == "keep_local") add_patterns(value, policy.keep_local);
}

std::string read_url(const Setting& value) {
  std::string url = value.string();
  const bool has_space = std::ranges::any_of(url, [](unsigned char c) { return c <= ' '; });
  if (!is_http_url(url) || host_of(url).empty() || has_space)
    value.reject("expected such as \"https://example.com/v1\"");
  if (origin_of(url).find('@') != std::string_view::npos) value.reject("holds a password; use api_key_env instead");
  return url;
}

void read_endpoint(const Setting& section, Endpoint& endpoint) {
  for (const auto& [key, value] :
       section.members({"base_url", "model", "transcription_model", "api_key_env", "timeout_ms", "retries",
                        "pause_after_failures", "pause_ms", "reasoning_tokens"})) {
    if (key == "base_url") endpoint.base_url = read_url(value);
    if (key == "model") endpoint.model = value.string();
    if (key == "transcription_model") endpoint.transcription_model = value.string();
    if (key == "api_key_env") endpoint.api_key_env = value.string();
    if (key == "timeout_ms") endpoint.timeout_seconds = value.integer(1, kMaxMilliseconds) / 1e3;
    if (key == "retries") endpoint.retries = value.integer(0, 100);
    if (key == "pause_after_failures") endpoint.pause_after_failures = value.integer(1, INT32_MAX);
    if (key == "pause_ms") endpoint.pause_seconds = value.integer(0, kMaxMilliseconds) / 1e3;
    if (key == "reasoning_tokens") endpoint.reasoning_tokens = value.integer(0, 1'000'000);
  }
}

// One section changes the first endpoint, and a list replaces them all.
void read_endpoints(const Setting& value, std::vector<Endpoint>& endpoints) {
  if (!value.is_list()) return read_endpoint(value, endpoints[0]);
  endpoints.clear();
  for (const Setting& section : value.items()) {
    read_endpoint(section, endpoints.emplace_back());
    if (endpoints.back().base_url.empty()) section.reject(R"(the key "base_url" is missing)");
  }
  if (endpoints.empty()) endpoints.emplace_back();
}

}  // namespace

void read_settings(const Setting& section, Settings& settings) {
  for (const auto& [key, value] : section.members(
           {"mode", "threshold", "speech_threshold", "handoffs_per_day", "allow", "keep_local", "allow_unsearchable",
            "send_to_cloud", "max_complexity", "cloud_on_request", "larger_model", "auto_calibrate", "log", "cloud"})) {
    Policy& policy = settings.policy;
    read_shared_key(key, value, policy);
    if (key == "speech_threshold") policy.speech_threshold = value.number(0, 1);
    if (key == "max_complexity") policy.max_complexity = value.number(0, 1);
    if (key == "send_to_cloud") add_patterns(value, policy.send_to_cloud);
    if (key == "allow_unsearchable") policy.allow_unsearchable = read_kinds(value);
    if (key == "log") settings.log = value.beside_file(value.string());
    if (key == "cloud_on_request") policy.cloud_on_request = value.boolean();
    if (key == "larger_model") settings.larger_model = value.name_or_path();
    if (key == "auto_calibrate") settings.auto_calibrate = value.boolean();
    if (key == "cloud") read_endpoints(value, settings.endpoints);
  }
}

PolicyOverrides read_overrides(const Json* section) {
  PolicyOverrides overrides;
  if (section == nullptr) return overrides;
  for (const auto& [key, value] : Setting::from_json(*section, "router", "the request")
                                      .members({"mode", "threshold", "handoffs_per_day", "allow", "keep_local",
                                                "retract", "documents", "dry_run"})) {
    read_shared_key(key, value, overrides);
    if (key == "retract") overrides.retract = value.boolean();
    if (key == "documents") overrides.has_documents = value.boolean();
    if (key == "dry_run") overrides.dry_run = value.boolean();
  }
  return overrides;
}

}  // namespace nopal::router
