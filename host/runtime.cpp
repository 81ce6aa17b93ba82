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

Runtime::Shared::Shared(Settings chosen, Warn on_warning)
    : settings(std::move(chosen)),
      warn(std::move(on_warning)),
      team(choose_threads(settings.threads, settings.cores), settings.low_power),
      trace(settings.trace),
      memory(settings.memory_bytes),
      verdicts(cache_in(settings, "verdicts", kSmallCacheBytes, warn)),
      measurements(cache_in(settings, "measurements", kSmallCacheBytes, warn)),
      compiled(cache_in(settings, "compiled", settings.compile_cache_bytes, warn)) {
  const Trace::Slice slice(trace, "start", [] { return "open the plugins"; });
  candidates = discover(settings, {team, compiled, warn}, verdicts);
  for (const Candidate& candidate : candidates) {
    if (candidate.backend) backends.push_back(candidate.backend.get());
  }
  std::ranges::stable_sort(backends, {},
                           [&](const Backend* backend) { return std::ranges::find(settings.prefer, backend->name()); });
  health = std::make_unique<Health>(backends, verdicts);
}

Runtime::Runtime(Settings settings, Warn warn)
    : shared_(std::make_shared<Shared>(std::move(settings), std::move(warn))) {
  check_names();
  add_pins(shared_->settings.pins);
}

Runtime::Runtime(const Runtime& base, std::span<const Pin> pins) : shared_(base.shared_), pins_(base.pins_) {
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
