// Fills a home with all that a configuration needs, so that a device can start from a read-only copy of it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/runtime.h"

namespace nopal::engine {

struct PreparedItem {
  std::string name;
  Path path;
};

struct Prepared {
  std::vector<PreparedItem> models, indexes;
};

// With `measures`, it also times the backends, which is of use only on hardware like the device's.
Prepared prepare_home(const std::shared_ptr<Runtime>& runtime, bool measures, CallContext& call);

// The conversion that `prepare_home` made of a local source of the configuration. Empty if there is none, or if the
// source is here and has changed since.
Path prepared_model(const Runtime& runtime, const std::string& source);

// The file of `[indexes.NAME]`. It goes by the name, so that the documents may move.
Path configured_index_file(const Runtime& runtime, const std::string& name);

}  // namespace nopal::engine
