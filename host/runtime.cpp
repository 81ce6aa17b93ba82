#include "host/runtime.h"

#include <algorithm>

#include "host/execution/cores.h"
#include "support/spelling.h"

namespace nopal::host {
namespace {

// Room for a few thousand small entries.
constexpr std::uint64_t kSmallCacheBytes = 256'000;

Cache cache_in(const Settings& settings, const char* name, std::uint64_t max_bytes, const Warn& warn) {
  if (settings.cache_folder.empty()) return {};
  return {std::filesystem::absolute(settings.cache_folder) / name, max_bytes, warn};
}

}  // namespace

Runtime::Runtime(Settings settings, Warn warn)
    : settings_(std::move(settings)),
      warn_(std::move(warn)),
      team_(choose_threads(settings_.threads, settings_.cores), settings_.low_power),
      trace_(settings_.trace),
      verdicts_(cache_in(settings_, "verdicts", kSmallCacheBytes, warn_)),
      measurements_(cache_in(settings_, "measurements", kSmallCacheBytes, warn_)),
      compiled_(cache_in(settings_, "compiled", settings_.compile_cache_bytes, warn_)) {
  const Trace::Slice slice(trace_, "start", [] { return "open the plugins"; });
  candidates_ = discover(settings_, {team_, compiled_, warn_}, verdicts_);
  for (const Candidate& candidate : candidates_) {
    if (candidate.backend) backends_.push_back(candidate.backend.get());
  }
  std::ranges::stable_sort(
      backends_, {}, [&](const Backend* backend) { return std::ranges::find(settings_.prefer, backend->name()); });
  check_names();
}

const Backend* Runtime::find(std::string_view name) const {
  const auto found = std::ranges::find(backends_, name, &Backend::name);
  return found == backends_.end() ? nullptr : *found;
}

std::string Runtime::explain_absence(std::string_view name) const {
  const auto found = std::ranges::find(candidates_, name, &Candidate::name);
  if (found != candidates_.end()) return fmt::format("{} is unavailable: {}", name, found->reason);
  return fmt::format("there is no backend called \"{}\"{}", name, suggest(name, names()));
}

std::vector<std::string_view> Runtime::names() const {
  std::vector<std::string_view> result;
  result.reserve(candidates_.size());
  for (const Candidate& candidate : candidates_) result.emplace_back(candidate.name);
  return result;
}

// One file may serve devices with different plugins, so a name that is absent here is not an error.
void Runtime::check_names() const {
  const std::vector<std::string_view> known = names();
  const auto check = [&](const std::string& key, const std::string& name, bool only_if_misspelt) {
    if (std::ranges::count(known, name) > 0 || (only_if_misspelt && did_you_mean(name, known).empty())) return;
    const auto origin = settings_.origins.find(key);
    warn(fmt::format("{}{}: {}", origin == settings_.origins.end() ? "" : origin->second + ": ", key,
                     explain_absence(name)));
  };
  for (const std::string& name : settings_.prefer) check("placement.prefer", name, true);
  for (const std::string& name : settings_.deny) check("placement.deny", name, true);
  for (const auto& [name, options] : settings_.backend_options) check("backends." + name, name, false);
}

}  // namespace nopal::host
