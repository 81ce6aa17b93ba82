#include "engine/compile.h"

#include "engine/placement.h"
#include "engine/routing/built_in.h"
#include "models/language/model_file.h"

namespace nopal::engine {

Compiled compile_ahead(Model& model, const Path& output) {
  model.require_weights();
  std::error_code ignored;
  if (std::filesystem::equivalent(model.reader().name(), output, ignored))
    fail(ErrorKind::kInvalidArgument, "{} is the model itself; write the compiled file beside it", output.string());
  ModelSettings settings = model.settings();
  const auto writer = settings.artifact_writer = std::make_shared<host::ArtifactWriter>(output);
  Model fresh(model.shared_runtime(), Path(model.reader().name()), settings);

  std::vector<const host::Program*> programs = programs_of(fresh);
  // The router's confidence reads hidden states, which makes other spans.
  if (fresh.has(language::kComponent) && wants_built_in_calibration(fresh)) {
    fresh.placed().start_tapping();
    programs.push_back(&fresh.placed().program());
  }
  for (const host::Program* program : programs) {
    for (const auto& [backend, reason] : program->exclusions()) throw host::BackendFailure(*backend, reason);
  }
  if (writer->targets().empty()) {
    fail(ErrorKind::kInvalidArgument,
         "no backend stored anything for this model; ask for an accelerator that compiles, or pin layers to one");
  }
  return {writer->commit(), writer->targets()};
}

}  // namespace nopal::engine
