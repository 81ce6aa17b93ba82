// One open plugin, behind C++ calls.
#pragma once

#include <nopal/plugin.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "host/settings.h"

namespace nopal::host {

class ThreadTeam;

struct Answer {
  bool accepted = false;
  std::string reason;  // if not
  npl_cost cost{sizeof(npl_cost)};
};

class Backend {
 public:
  // Throws a kBackend error with the plugin's own reason if it does not open. `library` keeps its code loaded.
  Backend(const npl_plugin& plugin, std::shared_ptr<void> library, const Path& path, BackendOptions options,
          ThreadTeam& team, Warn warn);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend();

  const char* name() const { return plugin_.name; }
  const npl_device& device() const { return device_; }
  bool is_cpu() const { return device_.kind == NPL_DEVICE_CPU || device_.kind == NPL_DEVICE_LAST_RESORT; }

  Answer query(const npl_op& op, const npl_limits& typical, bool tapped) const;
  npl_program* compile(const npl_span& span, std::uint64_t& scratch_bytes) const;
  void run(npl_program* program, const npl_run& run) const;
  void release(npl_program* program) const;

 private:
  void check(npl_status status, const char* action, npl_message& message) const;

  std::shared_ptr<void> library_;
  const npl_plugin& plugin_;
  std::string path_;
  BackendOptions options_;
  std::vector<const char*> option_keys_;
  std::vector<const char*> option_values_;
  ThreadTeam& team_;
  Warn warn_;
  npl_host host_{};
  npl_device device_{sizeof(npl_device)};
  npl_backend* handle_ = nullptr;
  mutable std::mutex mutex_;
};

}  // namespace nopal::host
