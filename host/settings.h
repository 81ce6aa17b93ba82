// What the integrator chose.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.h"

namespace nopal::host {

using BackendOptions = std::map<std::string, std::string>;
// May be called from any thread, and must not throw.
using Warn = std::function<void(std::string_view)>;

struct Settings {
  unsigned threads = 0;           // 0 for every available core
  std::vector<Path> plugin_dirs;  // searched in order; the first plugin of a name wins
  std::string backend;            // if set, this backend, with the CPU for what it declines
  std::map<std::string, BackendOptions> backend_options;
};

}  // namespace nopal::host
