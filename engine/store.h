// The store of models, joined to the converter if this build has one.
#pragma once

#include "engine/runtime.h"
#include "hub/store.h"
#include "models/cact/reader.h"

namespace nopal::convert {
struct Options;
}

namespace nopal::engine {

class Model;

// The runtime and the reporter must outlive the result.
hub::Importer make_importer(const Runtime& runtime, Reporter& reporter, bool quick = true);

inline hub::Store open_store(const Runtime& runtime, Reporter& reporter) {
  return {runtime.home, make_importer(runtime, reporter)};
}

// Converts the model of this name, which it downloads if need be.
void convert_model(const Runtime& runtime, const std::string& name, const Path& output, const convert::Options& options,
                   Reporter& reporter);

// How a language model was quantized: "quick" or "thorough". Empty for any other file.
std::string conversion_method(const cact::Reader& file);
// Whether converting its source again would give a better file.
bool is_optimizable(const cact::Reader& file);
// Replaces the kept conversion of this model with a thorough one, if that is better. Returns its path.
Path optimize_model(const Runtime& runtime, const std::string& model, Reporter& reporter);

// The kept file of the draft model that the catalog names for this one. Empty if there is none on the device.
Path find_draft_model(const Runtime& runtime, const cact::Reader& file);

// The settings of `[models.NAME]`, or else just the name as a source. A `context` that is not 0 overrides theirs.
ModelSettings settings_of(const Runtime& runtime, std::string_view name, std::uint32_t context = 0);

// By its name in the configuration, or any that the store resolves. A kept conversion that has been damaged is made
// again. A `draft_model` overrides the configuration's, and an empty one means none.
std::shared_ptr<Model> open_model(const std::shared_ptr<Runtime>& runtime, std::string_view name, std::uint32_t context,
                                  Reporter& reporter, const std::optional<std::string>& draft_model = {});
// The same, but a model that the library has open under this name for its own use, such as an embedder, is shared.
std::shared_ptr<Model> share_model(const std::shared_ptr<Runtime>& runtime, const std::string& name,
                                   Reporter& reporter);

// As `open_model`, but a source that has not been converted is not converted now. Such a model cannot run.
std::shared_ptr<Model> preview_model(const std::shared_ptr<Runtime>& runtime, const std::string& name,
                                     std::uint32_t context, Reporter& reporter);

// A temporary file as `convert::write_preview` writes it. `name` is the model's.
File write_preview(const Path& source, const std::string& name);

}  // namespace nopal::engine
