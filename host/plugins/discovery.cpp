#include "host/plugins/discovery.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "host/plugins/identity.h"
#include "host/safety/probe.h"
#include "support/spelling.h"

namespace nopal::host {
namespace {

namespace fs = std::filesystem;

// A plugin is skipped for an expected reason, which needs no warning.
struct QuietlySkipped : std::runtime_error {
  using std::runtime_error::runtime_error;
};

bool has_word(std::string_view text, std::string_view word) {
  const auto is_letter = [&](std::size_t i) {
    return i < text.size() && (std::isalnum(static_cast<unsigned char>(text[i])) != 0 || text[i] == '_');
  };
  for (std::size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

template <class Value>
Value find_or_default(const std::map<std::string, Value>& values, const std::string& key) {
  const auto found = values.find(key);
  return found == values.end() ? Value() : found->second;
}

class Discovery {
 public:
  Discovery(const Settings& settings, const Services& services, const Cache& verdicts)
      : settings_(settings), services_(services), verdicts_(verdicts) {}

  // Either a path or an entry point.
  void consider(const Path& path, PluginEntry entry = nullptr) {
    if (!path.empty() && std::ranges::count(candidates_, path, &Candidate::path) > 0) return;
    Candidate candidate{path.empty() ? "(linked in)" : path.stem().string(), path};
    bool should_warn = true;
    try {
      open(candidate, load(candidate, entry));
    } catch (const QuietlySkipped& reason) {
      candidate.reason = reason.what();
      should_warn = false;
    } catch (const OpenFailure& failure) {
      candidate.reason = failure.what();
      if (failure.status != NPL_UNAVAILABLE) reject_option_in(candidate);
      should_warn = failure.status != NPL_UNAVAILABLE || settings_.backend_options.contains(candidate.name);
    } catch (const Error& error) {
      candidate.reason = error.what();
    }
    if (!candidate.backend && should_warn) {
      services_.warn(fmt::format("the {} plugin is skipped: {}", candidate.name, candidate.reason));
    }
    candidates_.push_back(std::move(candidate));
  }

  std::vector<Candidate> finish() { return std::move(candidates_); }

 private:
  // The file's name counts, since a plugin may act on it. Its folder does not, so that an installation can be moved.
  Key identity_of(const Path& path) const {
    // Until it is loaded, a plugin that is linked in or named without a folder is known only by what brings it.
    const Path& file = path.has_parent_path() ? path : own_binary();
    return fingerprint(path.filename().native(), path.empty() ? candidates_.size() : 0,
                       file_content_key(file, verdicts_));
  }

  LoadedPlugin load(Candidate& candidate, PluginEntry entry) const {
    Key identity = identity_of(candidate.path);
    std::unique_ptr<CrashWatch> watch = watch_unless_quarantined(candidate, identity);
    if (entry == nullptr) probe_once(candidate.path, identity, nullptr);

    LoadedPlugin loaded;
    {
      const CrashWatch::Call call(watch.get());
      loaded = entry != nullptr ? LoadedPlugin{nullptr, entry()} : load_plugin(candidate.path);
      if (loaded.plugin == nullptr) fail(ErrorKind::kBackend, "its entry point returned nothing");
      candidate.abi = fmt::format("{}.{}", loaded.plugin->abi_major, loaded.plugin->abi_minor);
      check_plugin(*loaded.plugin);
      candidate.name = loaded.plugin->name;
    }
    if (loaded.path != candidate.path) identity = identity_of(loaded.path);
    loaded.identity = fingerprint(identity, loaded_image_key(reinterpret_cast<const void*>(loaded.plugin->open)));
    if (!candidate.path.has_parent_path()) watch = watch_unless_quarantined(candidate, loaded.identity);
    if (watch) watch->rename(candidate.name);
    loaded.watch = std::move(watch);
    return loaded;
  }

  void open(Candidate& candidate, LoadedPlugin loaded) const {
    if (is_denied(candidate)) throw QuietlySkipped("the configuration denies it");
    for (const Candidate& other : candidates_) {
      if (!other.backend || other.name != candidate.name) continue;
      throw QuietlySkipped(fmt::format("{} has the same name and was found first",
                                       other.path.empty() ? "a plugin that is linked in" : other.path.string()));
    }
    const BackendOptions options = find_or_default(settings_.backend_options, candidate.name);
    const Key identity = loaded.identity;
    // A plugin's device kind is known only once it is open, so the kind is cached.
    const std::uint32_t known_kind = probe_once(candidate.path, identity, &options);
    if (known_kind != 0) require_wanted(known_kind);

    auto backend = std::make_unique<Backend>(std::move(loaded), options,
                                             find_or_default(settings_.backend_policies, candidate.name), services_);
    const std::uint32_t kind = backend->device().kind;
    if (kind != known_kind) verdicts_.write_text(verdict_key(identity, &options), std::to_string(kind));
    require_wanted(kind);
    // The built-in CPU backends, as files or linked in, are never quarantined. A crash in them has another cause, and
    // no model could run without them.
    const bool is_built_in = candidate.path.empty() || candidate.path.parent_path() == builtin_plugin_folder();
    if (backend->is_cpu() && is_built_in) backend->stop_watching();
    candidate.backend = std::move(backend);
  }

  bool is_denied(const Candidate& candidate) const { return std::ranges::count(settings_.deny, candidate.name) > 0; }

  void require_wanted(std::uint32_t kind) const {
    if (settings_.cpu_only && !is_cpu_kind(kind)) throw QuietlySkipped("only the CPU is wanted");
  }

  std::unique_ptr<CrashWatch> watch_unless_quarantined(Candidate& candidate, Key identity) const {
    if (verdicts_.folder().empty()) return nullptr;
    Path mark = verdicts_.folder() / fmt::format("{:016x}.crashed", identity);
    if (const auto name = quarantined_plugin(mark)) {
      candidate.name = *name;
      if (is_denied(candidate)) throw QuietlySkipped("the configuration denies it");
      fail(ErrorKind::kBackend, "it is in quarantine, because it crashed an earlier run; {}", kHowToRetry);
    }
    return std::make_unique<CrashWatch>(std::move(mark), candidate.name);
  }

  static Key verdict_key(Key identity, const BackendOptions* options) {
    const char* search_path = std::getenv("LD_LIBRARY_PATH");
    return fingerprint(identity, options != nullptr ? "open" : "load",
                       options != nullptr ? options_fingerprint(*options) : 0,
                       search_path != nullptr ? search_path : "");
  }

  // Tries the plugin in a child process, unless a verdict is cached, and throws if it fails. Returns the kind of its
  // device, or 0 if unknown. The cached verdict is that number, or else the reason for the failure.
  std::uint32_t probe_once(const Path& path, Key identity, const BackendOptions* options) const {
    const Key key = verdict_key(identity, options);
    std::optional<std::string> verdict = verdicts_.read_text(key);
    if (!verdict) {
      if (settings_.probe_program.empty() || path.empty()) return 0;
      const ProbeResult result = probe(settings_, path, options);
      if (result.outcome == ProbeResult::kInconclusive) return 0;
      verdict = result.outcome == ProbeResult::kSurvived
                    ? std::to_string(result.device_kind)
                    : fmt::format("it {} while {} in a trial process", result.failure,
                                  options != nullptr ? "opening" : "loading");
      verdicts_.write_text(key, *verdict);
    }
    if (verdict->starts_with("it ")) fail(ErrorKind::kBackend, "{}; {}", *verdict, kHowToRetry);
    return std::strtoul(verdict->c_str(), nullptr, 10);
  }

  // A plugin that fails to open and names one of its options has found a mistake in the configuration.
  void reject_option_in(const Candidate& candidate) const {
    constexpr std::string_view kHostKeys[] = {"memory_mb", "verify"};
    for (const auto& [key, value] : find_or_default(settings_.backend_options, candidate.name)) {
      if (!has_word(candidate.reason, key)) continue;
      const std::string full_key = fmt::format("backends.{}.{}", candidate.name, key);
      const std::string origin = find_or_default(settings_.origins, full_key);
      fail(ErrorKind::kInvalidArgument, "{}{}{}: the plugin refuses it: {}{}", origin, origin.empty() ? "" : ": ",
           full_key, candidate.reason, did_you_mean(key, kHostKeys));
    }
  }

  const Settings& settings_;
  const Services& services_;
  const Cache& verdicts_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::vector<Candidate> discover(const Settings& settings, const Services& services, const Cache& verdicts) {
  if (settings.retry_plugins) verdicts.clear();
  std::error_code ignored;
  if (!verdicts.folder().empty()) fs::create_directories(verdicts.folder(), ignored);

  Discovery discovery(settings, services, verdicts);
  for (const PluginEntry entry : settings.static_plugins) discovery.consider({}, entry);
  for (const Path name : settings.plugin_libraries)
    discovery.consider(name.has_parent_path() ? fs::absolute(name) : name);
  for (const Path& folder : settings.plugin_dirs) {
    if (!fs::is_directory(folder, ignored)) {
      services.warn(fmt::format("the plugin folder {} does not exist", folder.string()));
      continue;
    }
    for (const Path& path : libraries_in(fs::absolute(folder))) discovery.consider(path.lexically_normal());
  }
  return discovery.finish();
}

}  // namespace nopal::host
