#include "engine/store.h"

#include "convert/quantize/options.h"
#include "engine/model.h"
#include "engine/prepare.h"
#include "hub/catalog.h"
#include "models/cact/reader.h"
#include "support/error.h"
#include "support/json.h"

namespace nopal::engine {
namespace {

bool is_damaged(const Path& file) {
  try {
    cact::Reader(File::open(file)).verify();
    return false;
  } catch (const Error& error) {
    return error.kind() == ErrorKind::kBadFile;
  }
}

std::shared_ptr<Model> open_source(const std::shared_ptr<Runtime>& runtime, const ModelSettings& settings,
                                   Reporter& reporter) {
  const std::string& source = settings.source;
  const hub::Store store = open_store(*runtime, reporter);
  const Path prepared = prepared_model(*runtime, source),
             file = prepared.empty() ? store.resolve(source, reporter) : prepared;
  try {
    return std::make_shared<Model>(runtime, file, settings);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadFile || !is_damaged(file) || !store.discard_conversion(source, file)) throw;
  }
  reporter.warn(fmt::format("the conversion of {} was damaged, so it is made again", source));
  return std::make_shared<Model>(runtime, store.resolve(source, reporter), settings);
}

}  // namespace

// The first release had only the thorough method, and did not record it.
std::string conversion_method(const cact::Reader& file) {
  const JsonFields metadata(file.metadata(), "the metadata of " + file.name());
  const std::string calibration = metadata.string("calibration", "");
  return metadata.string("method", calibration == "generated" || calibration == "text" ? "thorough" : "");
}

bool is_optimizable(const cact::Reader& file) {
  const std::string method = conversion_method(file);
  const std::int64_t version =
      JsonFields(file.metadata(), "the metadata of " + file.name()).integer("converter", 1, INT32_MAX, 1);
  return method == "quick" || (method == "thorough" && version < convert::kConverterVersion);
}

Path optimize_model(const Runtime& runtime, const std::string& model, Reporter& reporter) {
  const std::string name = settings_of(runtime, model).source;
  const hub::Store store = open_store(runtime, reporter);
  Path file = store.resolve(name, reporter);
  if (!store.is_kept(name, file)) {
    fail(ErrorKind::kInvalidArgument,
         "{} is a .cact file, and only its source can be optimized; use `nopal convert` on that", name);
  }
  if (!is_optimizable(cact::Reader(File::open(file)))) return file;
  reporter.warn(fmt::format(
      "saved sessions and the router's calibration belong to the present file of {}. Once it is replaced, those "
      "sessions will not open, and `nopal calibrate` must be run again. Stop now to keep the file as it is",
      name));
  hub::Store(runtime.home, make_importer(runtime, reporter, false)).convert_again(name, file, reporter);
  return file;
}

Path find_draft_model(const Runtime& runtime, const cact::Reader& file) {
  const std::string draft = hub::draft_model_of(JsonFields(file.metadata(), file.name()).string("source", ""));
  return draft.empty() ? Path() : hub::Store(runtime.home, {}).kept_conversion(draft);
}

ModelSettings settings_of(const Runtime& runtime, std::string_view name, std::uint32_t context) {
  const auto named = runtime.settings.models.find(name);
  ModelSettings settings = named != runtime.settings.models.end() ? named->second : ModelSettings{std::string(name)};
  if (context != 0) settings.context = context;
  return settings;
}

std::shared_ptr<Model> open_model(const std::shared_ptr<Runtime>& runtime, std::string_view name, std::uint32_t context,
                                  Reporter& reporter, const std::optional<std::string>& draft_model) {
  const ModelSettings settings = settings_of(*runtime, name, context);
  std::shared_ptr<Model> model = open_source(runtime, settings, reporter);
  if (const std::optional<std::string>& draft = draft_model ? draft_model : settings.draft_model) {
    model->set_draft_model(draft->empty() ? nullptr : open_source(runtime, settings_of(*runtime, *draft), reporter));
  }
  return model;
}

std::shared_ptr<Model> share_model(const std::shared_ptr<Runtime>& runtime, const std::string& name,
                                   Reporter& reporter) {
  // A relative path may lead elsewhere by now, and a file may have been replaced.
  std::error_code ignored;
  const std::string key = std::filesystem::is_regular_file(name, ignored)
                              ? fmt::format("{} {}", name, File::open(name).status_stamp())
                              : name;
  return runtime->shared_models.find_or_make(key, [&] { return open_model(runtime, name, 0, reporter); });
}

std::shared_ptr<Model> preview_model(const std::shared_ptr<Runtime>& runtime, const std::string& name,
                                     std::uint32_t context, Reporter& reporter) {
  const ModelSettings settings = settings_of(*runtime, name, context);
  if (const Path file = prepared_model(*runtime, settings.source); !file.empty())
    return std::make_shared<Model>(runtime, file, settings);
  const hub::Preview preview = open_store(*runtime, reporter).preview(settings.source, reporter);
  if (preview.is_converted) return std::make_shared<Model>(runtime, preview.path, settings);
  const File file = File::duplicate(write_preview(preview.path, settings.source).descriptor(), preview.path);
  return std::make_shared<Model>(runtime, [&] { return std::make_unique<cact::Reader>(file); }, settings);
}

}  // namespace nopal::engine
