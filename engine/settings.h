// All that the configuration file says, the host's and the router's parts included. docs/configuration.md describes it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/config/settings.h"
#include "router/policy.h"
#include "support/log.h"
#include "text/sampling/options.h"

namespace nopal::host {
class ArtifactWriter;
}

namespace nopal::engine {

struct ModelSettings {
  std::string source;
  std::uint32_t context = 0;               // the model's own
  text::SamplingOverrides sampling;        // over the publisher's, and under a request's
  std::optional<std::string> draft_model;  // empty for none; by default, the catalog's
  std::vector<host::Pin> pins;
  bool preload = false;
  std::string name;                                       // in the configuration, if it is there
  std::shared_ptr<host::ArtifactWriter> artifact_writer;  // if set, it gets what accelerators compile
};

struct IndexSettings {
  Path path;
  std::string model;
  std::string encoding;
};

// The library only checks these. `nopal serve` obeys them.
struct ServerSettings {
  std::optional<std::string> host;
  std::optional<int> port, parallel, queue;
  std::optional<double> stall_seconds;
  std::optional<std::string> api_key_env, index;
  std::vector<std::string> allow_hosts, allow_origins;
};

struct Settings {
  Path file;  // that they were read from, if any
  host::Settings host;
  router::Settings router;
  Path home;
  std::optional<bool> probe;
  std::map<std::string, ModelSettings, std::less<>> models;
  std::map<std::string, IndexSettings> indexes;
  ServerSettings server;
  Log log;
};

// With an empty path, the defaults.
Settings read_settings(const Path& file);

}  // namespace nopal::engine
