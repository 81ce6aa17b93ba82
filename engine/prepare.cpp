#include "engine/prepare.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "engine/placement.h"
#include "engine/routing/built_in.h"
#include "engine/search/index.h"
#include "engine/store.h"
#include "models/language/generation/sequence.h"
#include "router/router.h"
#include "support/checksum.h"
#include "support/error.h"

namespace nopal::engine {
namespace {

// The store finds a conversion by its source's absolute path, which differs on the device. This record is named by the
// path from the configuration's folder, and holds the conversion's path from the home.
Path record_of(const Runtime& runtime, const Path& source) {
  const Path relative =
      source.lexically_relative(std::filesystem::absolute(runtime.settings.file).parent_path().lexically_normal());
  const bool is_inside = !relative.empty() && *relative.begin() != "..";
  return runtime.home / "prepared" / fmt::format("{:016x}.model", checksum((is_inside ? relative : source).string()));
}

std::set<std::string> configured_models(const Settings& settings) {
  std::set<std::string> names = {settings.router.larger_model};
  for (const auto& [name, model] : settings.models) names.insert({name, model.draft_model.value_or("")});
  for (const auto& [name, index] : settings.indexes) names.insert(index.model);
  names.erase("");
  return names;
}

// An accelerator's first step in each phase is checked against the CPU, and a read-only home cannot keep that verdict.
void run_each_phase(const language::Model& model, Reporter& reporter) {
  std::vector<text::Token> tokens = model.file().tokenizer().encode("The ferry to the island leaves at ten.");
  tokens.resize(std::min<std::size_t>(tokens.size(), model.context() - 1));
  if (tokens.empty()) return;
  model.require_known(tokens);
  language::Sequence sequence(model);
  sequence.prefill(tokens, reporter);
  sequence.step(host::Phase::kDecode, std::span(tokens).last(1), 1);
}

Path prepare_model(const std::shared_ptr<Runtime>& runtime, const std::string& name, bool measures, CallContext& call) {
  if (measures) measure(*open_model(runtime, name, 0, call), call);
  // A model is placed only once, so it is opened again after measuring. Placing it fills the compile cache.
  const std::shared_ptr<Model> model = open_model(runtime, name, 0, call);
  programs_of(*model);
  if (model->has(language::kComponent) && wants_built_in_calibration(*model)) {
    model->placed().start_tapping();
    fit_built_in_calibration(*model, call);
  }
  if (model->has(language::kComponent)) run_each_phase(model->placed(), call);
  Path file = model->reader().name();
  const Path source = model->settings().source;
  if (source.is_absolute() && file != source) {
    write_file_atomically(record_of(*runtime, source), file.lexically_relative(runtime->home).string());
  }
  return file;
}

Path prepare_index(const std::shared_ptr<Runtime>& runtime, const std::string& name, CallContext& call) {
  const IndexSettings& settings = runtime->settings.indexes.at(name);
  Path file = configured_index_file(*runtime, name);
  require_documents(settings.path);
  open_configured_index(open_model(runtime, settings.model, 0, call), name, call)->sync(call);
  // An index is its owner's alone, but this one goes into an image, where the server runs as another user.
  using std::filesystem::perms;
  std::filesystem::permissions(file, perms::group_read | perms::others_read, std::filesystem::perm_options::add);
  return file;
}

}  // namespace

Prepared prepare_home(const std::shared_ptr<Runtime>& runtime, bool measures, CallContext& call) {
  const std::set<std::string> models = configured_models(runtime->settings);
  if (models.empty())
    fail(ErrorKind::kInvalidArgument, "there is nothing to prepare; name a configuration that has [models.NAME]");
  if (runtime->home.empty()) fail(ErrorKind::kInvalidArgument, "there is no home to prepare; set home in [runtime]");
  make_folders(runtime->home / "prepared");
  Prepared prepared;
  for (const std::string& name : models)
    prepared.models.push_back({name, prepare_model(runtime, name, measures, call)});
  for (const auto& [name, index] : runtime->settings.indexes)
    prepared.indexes.push_back({name, prepare_index(runtime, name, call)});
  return prepared;
}

Path prepared_model(const Runtime& runtime, const std::string& source) {
  if (runtime.settings.file.empty() || runtime.home.empty() || !Path(source).is_absolute()) return {};
  const Path record = record_of(runtime, source);
  const Path file = path_exists(record) ? runtime.home / read_file(record) : Path();
  if (!path_exists(file)) return {};
  return !path_exists(source) || hub::Store(runtime.home, {}).is_conversion_of(source, file) ? file : Path();
}

Path configured_index_file(const Runtime& runtime, const std::string& name) {
  if (runtime.home.empty())
    fail(ErrorKind::kInvalidArgument, "there is no folder to keep an index in; set home in [runtime]");
  make_folders(runtime.home / "prepared");
  return runtime.home / "prepared" / (name + ".sqlite");
}

}  // namespace nopal::engine
