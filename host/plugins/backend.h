// One open plugin, behind C++ calls.
#pragma once

#include <nopal/plugin.h>

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "host/config/settings.h"
#include "host/plugins/artifact.h"
#include "host/plugins/buffer.h"
#include "host/plugins/cache.h"
#include "host/plugins/loader.h"
#include "host/safety/call_thread.h"
#include "host/safety/run_copy.h"
#include "host/safety/span_copy.h"
#include "support/error.h"

namespace nopal::host {

class Backend;
class ThreadTeam;

inline bool is_cpu_kind(std::uint32_t kind) { return kind == NPL_DEVICE_CPU || kind == NPL_DEVICE_LAST_RESORT; }

// The plugin's own reason for not opening.
struct OpenFailure : Error {
  OpenFailure(npl_status status, const std::string& reason) : Error(ErrorKind::kBackend, reason), status(status) {}

  npl_status status;
};

// A backend failed on ops that it had accepted. The program can be planned again without it.
struct BackendFailure : Error {
  enum Cause { kLasting, kMayPass, kOutOfMemory };

  BackendFailure(const Backend& backend, std::string reason, Cause cause = kLasting);
  const Backend* backend;
  std::string reason;  // follows the backend's name, as in "failed to compile: ..."
  Cause cause;
};

struct QueryResult {
  bool accepted = false;
  std::string reason;  // if not
  npl_cost cost{sizeof(npl_cost)};
};

// The host's services to a plugin.
struct Services {
  ThreadTeam& team;
  const Cache& compile_cache;
  Warn warn;
  const Settings& settings;
  std::span<const std::unique_ptr<Artifact>> artifacts;
};

// Where the plugin's NPL_EXT_CACHE leads during one compile.
struct Storage {
  bool is_off = false;                     // for a span that is only timed
  std::shared_ptr<ArtifactWriter> writer;  // if set, the span is compiled afresh, into this
};

// What a plugin made of a span. It is given back to Backend::release.
struct Executable {
  npl_program* handle = nullptr;
  std::uint64_t scratch_bytes = 0;  // that the caller of `run` provides
  bool is_compiled = false;

  // The rest is for a call on an accelerator's thread.
  std::optional<SpanCopy> span;
  std::optional<RunCopy> run;
  double run_seconds = 0;  // the deadline
  npl_status status = NPL_OK;
  npl_message message{};
};

// Of activations, to an accelerator and back.
struct Copies {
  std::uint64_t bytes = 0;
  double seconds = 0;

  void operator+=(const Copies& other) {
    bytes += other.bytes;
    seconds += other.seconds;
  }
};

class Backend {
 public:
  // Throws an OpenFailure.
  Backend(LoadedPlugin loaded, BackendOptions options, const BackendPolicy& policy, Services services);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  const char* name() const { return plugin_.name; }
  const npl_device& device() const { return device_; }
  bool is_cpu() const { return is_cpu_kind(device_.kind); }
  // Changes with the plugin, its options, and the chip and driver that it describes.
  Key identity() const { return identity_; }
  // Unlike the identity, it is the same on the machine that compiles ahead.
  const Target& target() const { return target_; }
  // An entry of the artifacts, under a key that includes the target's.
  std::optional<Artifact::Bytes> find_compiled(Key key) const;
  bool has_artifacts() const { return !artifacts_.empty(); }

  std::uint64_t memory_budget() const;
  // The limits on one run that the device's buckets set.
  const npl_limits& capacity() const { return capacity_; }
  npl_limits clamp(const npl_limits& limits) const;
  // Where it would like pages of state to lie. Null for the system's memory.
  const DeviceMemory* state_memory() const;
  bool keeps_sequences() const { return sequences_ != nullptr; }

  // Whether its results are compared with the CPU's.
  bool is_verified() const { return policy_.verify.value_or(!is_cpu()); }
  bool has_lost_device() const { return lost_; }
  bool has_hung() const { return thread_ && thread_->is_overdue(); }
  void stop_watching() { loaded_.watch.reset(); }

  // These three throw a BackendFailure. On an accelerator they also throw if the current reporter is cancelled.
  QueryResult query(const npl_op& op, const npl_limits& typical, bool tapped) const;
  std::shared_ptr<Executable> compile(const npl_span& span, const Storage& storage) const;
  Copies run(Executable& executable, const npl_run& run) const;

  void release(std::shared_ptr<Executable> executable) const noexcept;
  void truncate(std::uint64_t sequence, std::uint32_t position) const noexcept;
  // Gives back the memory of an accelerator's runs, until the next.
  void trim() const noexcept;

  // Whether a call that was abandoned is still in the plugin.
  bool has_abandoned_call() const { return thread_ && thread_->has_abandoned_call(); }
  // Keeps memory that such a call can reach until it returns.
  void keep_for_abandoned_call(std::shared_ptr<const void> memory) const noexcept;
  // False if a call has not returned. Neither this backend nor its services may then be destroyed.
  bool finish() const noexcept { return !thread_ || thread_->finish(); }

 private:
  struct Callbacks;

  static const void* host_extension(const npl_host* host, const char* name);
  static void parallel_for(const npl_host* host, std::uint32_t count, npl_task task, void* argument);
  void read_device();
  template <class Call>
  npl_status enter(npl_message& message, Call call) const;
  template <class Work>
  auto with_turn(Work work) const;
  void compile_here(Executable& executable, const npl_span& span) const;
  npl_status run_here(npl_program* program, const npl_run& run, npl_message& message) const;
  void check(npl_status status, bool is_run, npl_message& message) const;

  LoadedPlugin loaded_;
  const npl_plugin& plugin_;
  BackendOptions options_;
  std::vector<const char*> option_keys_;
  std::vector<const char*> option_values_;
  BackendPolicy policy_;
  Services services_;
  npl_host host_{};
  npl_device device_{sizeof(npl_device)};
  npl_limits capacity_{};
  npl_backend* handle_ = nullptr;
  Key identity_ = 0;
  Target target_;
  std::vector<const Artifact*> artifacts_;  // those that were compiled for this target
  DeviceMemory memory_;
  const npl_ext_sequences* sequences_ = nullptr;
  mutable std::atomic<bool> lost_ = false;
  mutable Storage storage_;  // of the present compile
  mutable std::mutex mutex_;

  // Only an accelerator has these. Its own team keeps a task that hangs off the CPU backends' threads.
  std::unique_ptr<ThreadTeam> own_team_;
  mutable Buffer run_memory_;
  mutable std::atomic<bool> has_run_memory_ = false;
  std::unique_ptr<CallThread> thread_;
};

Key options_fingerprint(const BackendOptions& options);

}  // namespace nopal::host
