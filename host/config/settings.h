// What the integrator chose. docs/configuration.md describes each choice.
#pragma once

#include <nopal/plugin.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "host/execution/cores.h"
#include "host/placement/layers.h"
#include "support/file.h"

namespace nopal::host {

using BackendOptions = std::map<std::string, std::string>;
// May be called from any thread, and must not throw.
using Warn = std::function<void(std::string_view)>;
using PluginEntry = const npl_plugin* (*)();

enum class Phase { kPrefill, kDecode };
constexpr Phase kPhases[] = {Phase::kPrefill, Phase::kDecode};
inline const char* name_of(Phase phase) { return phase == Phase::kPrefill ? "prefill" : "decode"; }

inline std::uint32_t flag_of(Phase phase) { return phase == Phase::kPrefill ? NPL_PHASE_PREFILL : NPL_PHASE_DECODE; }

enum class Goal { kLatency, kEnergy };

struct Pin {
  LayerPattern layers;
  std::string backend;
  std::optional<Phase> phase;        // both if empty
  std::string origin;                // such as "nopal.toml:12"
  std::vector<std::string> choices;  // if there are any, the first that is usable takes the place of `backend`
};

// The keys of a backend's section that are the host's, not the plugin's.
struct BackendPolicy {
  std::uint64_t memory_bytes = 0;  // 0 for what the device has
  std::optional<bool> verify;      // by default, all but the CPUs
};

struct Settings {
  unsigned threads = 0;  // 0 for one on each of the cores
  CoreChoice cores;
  bool low_power = false;          // idle threads sleep, and never spin
  std::uint64_t memory_bytes = 0;  // the budget; 0 for no limit

  // Tried in this order; the first usable plugin of a name wins.
  std::vector<PluginEntry> static_plugins;
  std::vector<std::string> plugin_libraries;  // names that the system's loader finds
  std::vector<Path> plugin_dirs;

  std::string backend;    // if set, this backend, with the CPU for what it declines; it overrides the pins
  bool cpu_only = false;  // overrides both
  Goal goal = Goal::kLatency;
  std::vector<std::string> prefer;
  std::vector<std::string> deny;
  bool fallback = true;
  bool measure = true;       // time an accelerator before it first gets work that is not pinned
  LayerGroups layer_groups;  // given by the models, not by the file
  std::vector<Pin> pins;     // the last that matches wins

  std::set<std::string> optional_backends;  // those that a pin lists, whose absence is no surprise
  std::map<std::string, BackendOptions> backend_options;
  std::map<std::string, BackendPolicy> backend_policies;

  Path cache_folder;                                 // if empty, nothing is remembered between starts
  std::optional<std::uint64_t> compile_cache_bytes;  // by default, it depends on the free space
  std::vector<Path> compiled;                        // files that were compiled ahead
  // How long a call to an accelerator may take. With 0, that depends on the work.
  std::chrono::milliseconds run_timeout{0};
  std::chrono::milliseconds compile_timeout{0};
  bool retry_plugins = false;  // forget every crash, hang and wrong answer
  Path probe_program;          // if set, it tries each new plugin before this process does
  std::chrono::milliseconds probe_timeout{10'000};
  Path trace;  // if set, a timeline is written there

  // For calibration: after each run, sees the rows that each run of matmuls with one input was given.
  std::function<void(const npl_op& first_matmul, std::span<const float> rows)> on_matmul_input;
  // Likewise: sees every tensor of a program's `ops`. Each op then runs by itself.
  std::function<void(std::span<const npl_op* const> ops, const npl_tensor* tensor, std::span<const float> rows)>
      on_tensor;

  // Where the configuration set a key, such as "placement.deny" -> "nopal.toml:7".
  std::map<std::string, std::string> origins;
};

}  // namespace nopal::host
