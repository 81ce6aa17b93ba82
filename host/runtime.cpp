#include "host/runtime.h"

#include <algorithm>

#include "host/cores.h"
#include "host/loader.h"
#include "support/error.h"

namespace nopal::host {

Runtime::Runtime(Settings settings, Warn warn)
    : settings_(std::move(settings)),
      warn_(std::move(warn)),
      team_(settings_.threads > 0 ? settings_.threads : available_cores()) {
  for (const Path& folder : settings_.plugin_dirs) {
    for (const Path& path : libraries_in(folder)) candidates_.push_back(load(path));
  }
}

std::vector<const Backend*> Runtime::backends() const {
  std::vector<const Backend*> result;
  for (const Candidate& candidate : candidates_) {
    if (candidate.backend) result.push_back(candidate.backend.get());
  }
  return result;
}

Candidate Runtime::load(const Path& path) const {
  Candidate candidate{path.stem().string(), path};
  try {
    auto [library, plugin] = load_plugin(path);
    candidate.abi = fmt::format("{}.{}", plugin->abi_major, plugin->abi_minor);
    check_plugin(*plugin);
    candidate.name = plugin->name;
    for (const Candidate& other : candidates_) {
      if (other.backend && other.name == candidate.name) {
        fail(ErrorKind::kBackend, "{} has the same name and was found first", other.path.string());
      }
    }
    const auto options = settings_.backend_options.find(candidate.name);
    candidate.backend = std::make_unique<Backend>(
        *plugin, library, path, options == settings_.backend_options.end() ? BackendOptions() : options->second, team_,
        warn_);
  } catch (const Error& error) {
    candidate.reason = error.what();
  }
  return candidate;
}

}  // namespace nopal::host
