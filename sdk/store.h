// The store of models, joined to the converter if this build has one.
#pragma once

#include "models/hub/store.h"
#include "sdk/runtime.h"

namespace nopal::sdk {

// Both arguments must outlive the result.
hub::Importer make_importer(const Runtime& runtime, Reporter& reporter);

inline hub::Store open_store(const Runtime& runtime, Reporter& reporter) {
  return {runtime.home, make_importer(runtime, reporter)};
}

}  // namespace nopal::sdk
