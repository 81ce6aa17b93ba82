#include "host/config/configuration.h"

#include <algorithm>

#include "support/error.h"
#include "support/toml.h"

namespace nopal::host {
namespace {

constexpr std::uint64_t kMegabyte = 1'000'000;
constexpr std::int64_t kMaxMegabytes = 100'000'000;
constexpr std::int64_t kMaxMilliseconds = 86'400'000;
constexpr std::string_view kRuntimePrefix = "runtime.";

void read_runtime(const Setting& section, Settings& settings, const SectionReaders& others) {
  Setting::Names known = {"threads",
                          "cores",
                          "low_power",
                          "memory_mb",
                          "plugin_dirs",
                          "plugin_libraries",
                          "probe_timeout_ms",
                          "compile_cache_mb",
                          "trace",
                          "compiled",
                          "run_timeout_ms",
                          "compile_timeout_ms"};
  for (const auto& [name, reader] : others) {
    if (name.starts_with(kRuntimePrefix)) known.push_back(name.substr(kRuntimePrefix.size()));
  }
  for (const auto& [key, value] : section.members(known)) {
    if (others.contains(value.key())) others.at(value.key())(value, settings);
    if (key == "memory_mb") settings.memory_bytes = value.integer(0, kMaxMegabytes) * kMegabyte;
    if (key == "trace") settings.trace = value.beside_file(value.string());
    if (key == "threads") settings.threads = value.integer(0, 1024);
    if (key == "cores") settings.cores = read_cores(value);
    if (key == "low_power") settings.low_power = value.boolean();
    if (key == "probe_timeout_ms") settings.probe_timeout = std::chrono::milliseconds(value.integer(1, 3'600'000));
    if (key == "run_timeout_ms") settings.run_timeout = std::chrono::milliseconds(value.integer(1, kMaxMilliseconds));
    if (key == "compile_timeout_ms")
      settings.compile_timeout = std::chrono::milliseconds(value.integer(1, kMaxMilliseconds));
    if (key == "compiled") {
      for (const std::string& file : value.strings()) settings.compiled.emplace_back(value.beside_file(file));
    }
    if (key == "compile_cache_mb") settings.compile_cache_bytes = value.integer(0, kMaxMegabytes) * kMegabyte;
    if (key == "plugin_dirs") {
      for (const std::string& folder : value.strings()) settings.plugin_dirs.emplace_back(value.beside_file(folder));
    }
    if (key == "plugin_libraries") {
      for (const std::string& name : value.strings()) {
        settings.plugin_libraries.push_back(Path(name).has_parent_path() ? value.beside_file(name) : name);
      }
    }
  }
}

LayerPattern read_layers(const Setting& value, LayerGroups groups) {
  const std::string text = value.text();
  try {
    return LayerPattern(text, groups);
  } catch (const Error& error) {
    value.reject(error.what());
  }
}

Pin read_pin(const Setting& section, Settings& settings) {
  std::optional<LayerPattern> layers;
  std::optional<Phase> phase;
  std::vector<std::string> backends;
  bool is_list = false;
  for (const auto& [key, value] : section.members({"layers", "phase", "backend"})) {
    if (key == "layers") layers = read_layers(value, settings.layer_groups);
    if (key == "phase") phase = value.one_of({"prefill", "decode"}) == "prefill" ? Phase::kPrefill : Phase::kDecode;
    if (key != "backend") continue;
    backends = value.strings();
    is_list = value.is_list();
    for (const std::string& backend : backends) {
      if (std::ranges::count(settings.deny, backend) > 0)
        value.reject(fmt::format("{} is also in placement.deny", backend));
      if (is_list) settings.optional_backends.insert(backend);
    }
  }
  if (!layers || backends.empty())
    section.reject(fmt::format("the key \"{}\" is missing", layers ? "backend" : "layers"));
  return {*layers, backends[0], phase, section.origin(), is_list ? backends : std::vector<std::string>()};
}

void read_placement(const Setting& section, Settings& settings) {
  // Keys come in alphabetical order, so `deny` is known before the pins.
  for (const auto& [key, value] : section.members({"goal", "prefer", "deny", "fallback", "measure", "pin"})) {
    settings.origins[value.key()] = value.origin();
    if (key == "goal") settings.goal = value.one_of({"latency", "energy"}) == "energy" ? Goal::kEnergy : Goal::kLatency;
    if (key == "prefer") settings.prefer = value.strings();
    if (key == "deny") settings.deny = value.strings();
    if (key == "fallback") settings.fallback = value.boolean();
    if (key == "measure") settings.measure = value.boolean();
    if (key == "pin") settings.pins = read_pins(value, settings);
  }
}

void read_backend(const std::string& name, const Setting& section, Settings& settings) {
  settings.origins[section.key()] = section.origin();
  BackendOptions& options = settings.backend_options[name];
  for (const auto& [key, value] : section.members()) {
    settings.origins[value.key()] = value.origin();
    if (key == "memory_mb") {
      settings.backend_policies[name].memory_bytes = value.integer(1, kMaxMegabytes) * kMegabyte;
    } else if (key == "verify") {
      settings.backend_policies[name].verify = value.boolean();
    } else {
      options[key] = value.name_or_path();  // only the plugin knows which are paths
    }
  }
}

}  // namespace

std::vector<Pin> read_pins(const Setting& list, Settings& settings) {
  std::vector<Pin> pins;
  for (const Setting& pin : list.items()) pins.push_back(read_pin(pin, settings));
  return pins;
}

CoreChoice read_cores(const Setting& value) {
  // A bare number would be read as a count by some, and as one core by others.
  if (!value.is_list())
    return {value.one_of({"performance", "all"}) == "all" ? CoreChoice::kAll : CoreChoice::kPerformance};
  CoreChoice choice{CoreChoice::kListed};
  for (const Setting& item : value.items()) choice.listed.push_back(item.integer(0, 1023));
  if (choice.listed.empty()) value.reject("the list is empty");
  return choice;
}

Settings read_configuration(const Path& path, LayerGroups layer_groups, const SectionReaders& others) {
  const Setting root = read_toml(path);
  Setting::Names known = {"runtime", "placement", "backends"};
  for (const auto& [name, reader] : others) {
    if (!name.starts_with(kRuntimePrefix)) known.push_back(name);
  }
  Settings settings{.layer_groups = layer_groups};
  const Setting::Members sections = root.members(known);
  for (const auto& [key, section] : sections) {
    if (key == "runtime") read_runtime(section, settings, others);
    if (key == "placement") read_placement(section, settings);
    if (key == "backends") {
      for (const auto& [name, backend] : section.members()) read_backend(name, backend, settings);
    }
  }
  for (const auto& [key, section] : sections) {
    if (others.contains(key)) others.at(key)(section, settings);
  }
  return settings;
}

}  // namespace nopal::host
