// Compiling ahead: a file of what a model's accelerators compile, for an app to ship.
#pragma once

#include <set>

#include "engine/model.h"

namespace nopal::engine {

struct Compiled {
  std::uint64_t bytes;
  std::set<host::Target> targets;
};

// Places the model afresh, as its runtime's settings say. The file is written only if all of that succeeds.
Compiled compile_ahead(Model& model, const Path& output);

}  // namespace nopal::engine
