// Finding and loading shared objects.
#pragma once

#include <nopal/plugin.h>

#include <memory>
#include <vector>

#include "support/file.h"

namespace nopal::host {

struct LoadedPlugin {
  std::shared_ptr<void> library;
  const npl_plugin* plugin;
};

// In order of name; none if the folder is missing.
std::vector<Path> libraries_in(const Path& folder);

// These throw a kBackend error with the reason.
LoadedPlugin load_plugin(const Path& path);
void check_plugin(const npl_plugin& plugin);

// `nopal/backends` beside the library or program that this code is linked into.
Path builtin_plugin_folder();

}  // namespace nopal::host
