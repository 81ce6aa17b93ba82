#include "host/runtime.h"

#include <algorithm>

#include "host/execution/cores.h"
#include "support/spelling.h"

namespace nopal::host {
namespace {

// Room for a few thousand small entries.
constexpr std::uint64_t kSmallCacheBytes = 256'000;

Path cache_named(const Settings& settings, const char* name) {
  return settings.cache_folder.empty() ? Path() : std::filesystem::absolute(settings.cache_folder) / name;
}

// A cache that cannot hold all the parts of one model would compile them at every start, and a 3B model's take more
// than 2 GB. So the limit is a quarter of the free space, within bounds.
std::uint64_t compile_cache_limit(const Settings& settings) {
  constexpr std::uint64_t kLeast = 2'048'000'000, kMost = 16'000'000'000;
  if (settings.compile_cache_bytes) return *settings.compile_cache_bytes;
  std::error_code error;
  const std::uint64_t available = std::filesystem::space(settings.cache_folder.parent_path(), error).available;
  return error ? kMost : std::clamp(available / 4, kLeast, kMost);
}

}  // namespace

Runtime::Shared::Shared(Settings chosen, Warn on_warning)
    : settings(std::move(chosen)),
      warn([this, on_warning = std::move(on_warning)](std::string_view message) {
        const std::shared_lock lock(warning);
        if (!is_silent) on_warning(message);
      }),
      team(choose_threads(settings.threads, settings.cores), settings.low_power),
      trace(settings.trace),
      memory(settings.memory_bytes),
      verdicts(cache_named(settings, "verdicts"), kSmallCacheBytes, warn),
      measurements(cache_named(settings, "measurements"), warn),
      compiled(cache_named(settings, "compiled"), compile_cache_limit(settings), warn) {
  const Trace::Slice slice(trace, "start", [] { return "open the plugins"; });
  for (const Path& path : settings.compiled) artifacts.push_back(std::make_unique<Artifact>(path));
  candidates = discover(settings, {team, compiled, warn, settings, artifacts}, verdicts);
  for (const Candidate& candidate : candidates) {
    if (candidate.backend) backends.push_back(candidate.backend.get());
  }
  std::ranges::stable_sort(backends, {},
                           [&](const Backend* backend) { return std::ranges::find(settings.prefer, backend->name()); });
  health = std::make_unique<Health>(backends, verdicts);
}

void Runtime::Shared::destroy(Shared* shared) {
  if (std::ranges::all_of(shared->backends, &Backend::finish)) return delete shared;
  const std::unique_lock lock(shared->warning);
  shared->is_silent = true;
}

Runtime::Runtime(Settings settings, Warn warn)
    : shared_(new Shared(std::move(settings), std::move(warn)), Shared::destroy) {
  check_names();
  check_artifacts();
  add_pins(shared_->settings.pins);
}

Runtime::Runtime(const Runtime& base, std::span<const Pin> pins, std::shared_ptr<ArtifactWriter> writer)
    : shared_(base.shared_), pins_(base.pins_), artifact_writer_(std::move(writer)) {
  add_pins(pins);
}

void Runtime::add_pins(std::span<const Pin> pins) {
  for (Pin pin : pins) {
    const auto present =
        std::ranges::find_if(pin.choices, [&](const std::string& name) { return find(name) != nullptr; });
    if (present != pin.choices.end()) pin.backend = *present;
    // Without a fallback, the pin stays, so that placement names the missing backend.
    if (pin.choices.empty() || present != pin.choices.end() || !settings().fallback) pins_.push_back(std::move(pin));
  }
}

const Backend* Runtime::find(std::string_view name) const {
  const auto found = std::ranges::find(backends(), name, &Backend::name);
  return found == backends().end() ? nullptr : *found;
}

std::string Runtime::explain_absence(std::string_view name) const {
  const auto found = std::ranges::find(candidates(), name, &Candidate::name);
  if (found != candidates().end()) return fmt::format("{} is unavailable: {}", name, found->reason);
  return fmt::format("there is no backend called \"{}\"{}", name, suggest(name, names()));
}

std::vector<std::string_view> Runtime::names() const {
  std::vector<std::string_view> result;
  result.reserve(candidates().size());
  for (const Candidate& candidate : candidates()) result.emplace_back(candidate.name);
  return result;
}

// An app may ship a file for each of several chips, so it is enough that one fits.
void Runtime::check_artifacts() const {
  for (const std::unique_ptr<Artifact>& artifact : shared_->artifacts) {
    for (const Target& target : artifact->targets()) {
      const Backend* backend = find(target.backend);
      if (backend == nullptr || backend->has_artifacts()) continue;
      warn(fmt::format("{} is not used: it was compiled by {} {}, and this is {}", artifact->path().string(),
                       target.backend, target.description, backend->target().description));
    }
  }
}

// One file may serve devices with different plugins, so a name that is absent here is not an error.
void Runtime::check_names() const {
  const std::vector<std::string_view> known = names();
  const auto check = [&](const std::string& key, const std::string& name, bool only_if_misspelt) {
    if (std::ranges::count(known, name) > 0 || (only_if_misspelt && did_you_mean(name, known).empty())) return;
    const auto origin = settings().origins.find(key);
    warn(fmt::format("{}{}: {}", origin == settings().origins.end() ? "" : origin->second + ": ", key,
                     explain_absence(name)));
  };
  for (const std::string& name : settings().prefer) check("placement.prefer", name, true);
  for (const std::string& name : settings().deny) check("placement.deny", name, true);
  for (const auto& [name, options] : settings().backend_options) {
    check("backends." + name, name, settings().optional_backends.contains(name));
  }
  for (const std::string& name : settings().optional_backends) check("a pin's list", name, true);
}

}  // namespace nopal::host
