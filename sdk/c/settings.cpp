#include "sdk/c/settings.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <mutex>

#include "host/config/configuration.h"
#include "host/plugins/loader.h"
#include "router/settings.h"
#include "sdk/c/boundary.h"

namespace nopal::sdk {
namespace {

constexpr int kMaxThreads = 1024;

struct Registry {
  std::mutex mutex;
  std::vector<host::PluginEntry> entries;
};

// An app may register from a static constructor of its own.
Registry& registry() {
  static Registry instance;
  return instance;
}

void read_host_options(const Request& options, host::Settings& settings) {
  if (options->find("memory_mb") != nullptr)
    settings.memory_bytes = std::llround(options->number("memory_mb", 0, 1e9) * 1e6);
  settings.threads = options->integer("threads", 0, kMaxThreads, settings.threads);
  if (const Json* cores = options->find("cores")) {
    const auto source = std::make_shared<Setting::Source>(Setting::Source{"the runtime's options"});
    settings.cores = host::read_cores({*cores, "cores", source});
  }
  settings.low_power = options->boolean("low_power", settings.low_power);
  settings.backend = options->string("backend", "");
  settings.trace = options->string("trace", settings.trace.string());
  settings.retry_plugins = options->boolean("retry_plugins", false);

  for (const std::string& file : options->strings("compiled")) settings.compiled.emplace_back(file);

  const std::vector<std::string> libraries = options->strings("plugin_libraries");
  settings.plugin_libraries.insert(settings.plugin_libraries.begin(), libraries.begin(), libraries.end());
  const std::vector<std::string> folders = options->strings("plugin_dirs");
  std::error_code ignored;
  for (const std::string& folder : folders) {
    if (!std::filesystem::is_directory(folder, ignored)) {
      fail(ErrorKind::kNotFound, "the plugin folder \"{}\" does not exist", folder);
    }
  }
  settings.plugin_dirs.insert(settings.plugin_dirs.begin(), folders.begin(), folders.end());
  // An app that links its plugins in, or names them, has no such folder.
  if (const Path builtin = host::builtin_plugin_folder(); std::filesystem::is_directory(builtin, ignored)) {
    settings.plugin_dirs.push_back(builtin);
  }

  const std::lock_guard lock(registry().mutex);
  settings.static_plugins = registry().entries;
}

}  // namespace

engine::Settings read_settings(const char* text) {
  const Request options(text, "the runtime's options",
                        {"config", "threads", "backend", "plugin_dirs", "plugin_libraries", "probe", "retry_plugins",
                         "trace", "home", "cores", "low_power", "memory_mb", "router", "compiled"});
  const char* variable = std::getenv("NOPAL_CONFIG");
  engine::Settings settings = engine::read_settings(options->string("config", variable != nullptr ? variable : ""));
  read_host_options(options, settings.host);
  settings.home = options->string("home", settings.home.string());
  if (!settings.home.empty()) settings.host.cache_folder = settings.home / "backends";
  if (options->find("probe") != nullptr) settings.probe = options->boolean("probe");
  if (settings.probe.value_or(false)) settings.host.probe_program = host::builtin_probe_program();
  if (const Json* router = options->find("router"))
    router::read_settings(Setting::from_json(*router, "router", "the runtime's options"), settings.router);
  return settings;
}

}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_register_plugin(const npl_plugin* (*entry)()) {
  return guard([&] {
    if (entry == nullptr) fail(ErrorKind::kInvalidArgument, "the plugin's entry point is NULL");
    const std::lock_guard lock(registry().mutex);
    if (std::ranges::count(registry().entries, entry) == 0) registry().entries.push_back(entry);
  });
}
