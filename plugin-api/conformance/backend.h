// A plugin, opened by the check's own small host. Every call is noted, and every broken rule throws.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "plugin-api/conformance/guarded_buffer.h"
#include "plugin-api/conformance/structs.h"
#include "plugin-api/conformance/team.h"

namespace nopal::conformance {

struct PluginFile {
  std::string path;
  std::vector<std::pair<std::string, std::string>> options;
};

// The library stays loaded.
const npl_plugin& load_plugin(const std::string& path);

// What a host need not use, though the plugin offers it.
enum Feature : std::uint32_t { kOwnCopy = 1, kSharedMemory = 2, kHalfEdges = 4 };

// For one model: entries by the number of the compile and the variant.
struct CompileCache {
  std::map<std::pair<std::size_t, std::string>, std::vector<std::byte>> entries;
  std::size_t stores = 0;
};

struct HostSettings {
  std::uint32_t threads = 1;
  std::size_t struct_growth = 0;  // above 0, the host poses as a later 1.x
  std::uint32_t goal = NPL_GOAL_LATENCY;
  std::uint32_t phases = NPL_PHASE_PREFILL | NPL_PHASE_DECODE;
  std::uint32_t features = 0;
  CompileCache* cache = nullptr;  // offered as NPL_EXT_CACHE
};

struct Program {
  struct Release {
    const npl_plugin* plugin;
    void operator()(npl_program* program) const;
  };

  void run(const npl_run& run) const;

  std::unique_ptr<npl_program, Release> handle;
  std::uint64_t scratch_bytes;
};

class Backend {
 public:
  explicit Backend(PluginFile file, HostSettings settings = {});
  ~Backend();

  const npl_plugin& plugin() const { return plugin_; }
  const npl_device& device() const { return *device_; }
  bool is_cpu() const { return device_->kind == NPL_DEVICE_CPU || device_->kind == NPL_DEVICE_LAST_RESORT; }
  std::size_t struct_growth() const { return settings_.struct_growth; }

  // Why the plugin declines the op, or nothing if it accepts.
  std::optional<std::string> decline_reason(const npl_op& op, const npl_limits& limits, bool tapped = false);
  Program compile(const npl_span& span);
  const void* extension(const char* name);

  std::uint32_t phases() const { return settings_.phases; }
  // Those of the settings' features that the plugin offers.
  std::uint32_t features() const { return features_; }
  std::uint32_t edge_type() const { return (features_ & kHalfEdges) != 0 ? NPL_F16 : NPL_F32; }
  // Null where the system's memory is to be used.
  const Allocator* allocator(bool for_state) const;
  void truncate(std::uint64_t sequence, std::uint32_t position);
  // Compiles while NPL_EXT_PROGRESS says to stop. False if the plugin never asked it.
  bool compile_and_cancel(const npl_span& span);

 private:
  const npl_host* make_host();
  static const void* host_extension(const npl_host* host, const char* name);
  void find_features();

  PluginFile file_;
  HostSettings settings_;
  const npl_plugin& plugin_;
  Team team_;
  Structs structs_;
  std::vector<const char*> option_keys_;
  std::vector<const char*> option_values_;
  npl_device* device_;
  npl_backend* handle_ = nullptr;
  std::uint32_t features_ = 0;
  const npl_ext_memory* memory_ = nullptr;
  const npl_ext_sequences* sequences_ = nullptr;
  Allocator allocator_;
  std::size_t compiles_ = 0;
  bool is_cancelling_ = false;
  std::vector<float> reported_;  // by the present compile
};

}  // namespace nopal::conformance
