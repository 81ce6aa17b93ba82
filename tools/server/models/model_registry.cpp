#include "tools/server/models/model_registry.h"

#include <sys/stat.h>

#include "support/file.h"
#include "support/strings.h"
#include "tools/common/command.h"
#include "tools/server/http/http_error.h"

namespace nopal::server {
namespace {

// A model's id leaves out this machine's folders.
std::string short_name(const Path& model) {
  Path path = std::filesystem::absolute(model).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return path.extension() == ".cact" || path.extension() == ".gguf" ? path.stem() : path.filename();
}

}  // namespace

bool ModelInfo::has_name(std::string_view name) const { return id == name || std::ranges::count(aliases, name) > 0; }

ModelRegistry::ModelRegistry(Runtime runtime, Json configured, cli::Console& log)
    : runtime_(std::move(runtime)),
      log_(log),
      configured_(std::move(configured)),
      catalog_(Json::parse(runtime_.list(R"({"catalog": true})")).at("catalog")) {}

ModelInfo ModelRegistry::add(const std::string& argument, const std::optional<std::string>& draft_model) {
  const std::size_t sign = path_exists(argument) ? std::string::npos : argument.find('=');
  const std::string model = sign == std::string::npos ? argument : argument.substr(sign + 1);
  const std::string usual_name = path_exists(model) && !configured_.contains(model) ? short_name(model) : model;
  ModelInfo info = describe(model);
  info.id = sign == std::string::npos || sign == 0 ? usual_name : argument.substr(0, sign);
  if (draft_model) {
    const ModelInfo draft = draft_model->empty() ? ModelInfo() : describe(*draft_model);
    info.draft_model = draft.path;
    info.draft_bytes = draft.bytes;
    // Opening the two together now finds a mismatch before any request does.
    Model(runtime_, info.path, dump_json({{"draft_model", draft.path}})).inspect();
  } else if (configured_.contains(model)) {
    const Json& name = configured_[model]["draft_model"];
    if (name.is_string() && !name.get<std::string>().empty()) info.draft_bytes = describe(name).bytes;
  }
  info.aliases = {model, usual_name, Path(model).filename()};

  const std::lock_guard lock(mutex_);
  if (std::ranges::count(models_, info.id, &ModelInfo::id) > 0) {
    throw cli::UsageError(fmt::format("two models are called \"{}\"; give one as NAME=MODEL", info.id));
  }
  return models_.emplace_back(std::move(info));
}

std::vector<ModelInfo> ModelRegistry::list() {
  const std::lock_guard lock(mutex_);
  read_store();
  return models_;
}

ModelInfo ModelRegistry::find(const std::string& name, std::string_view kind) {
  const std::lock_guard lock(mutex_);
  const ModelInfo* found = match(name, kind);
  if (found == nullptr || found->is_stored) {
    read_store();
    found = match(name, kind);
  }
  if (found == nullptr && name.empty()) {
    refuse(kUnknownModel, "this server has no {} model; name one to `nopal serve`, or download one on its page", kind);
  }
  if (found == nullptr)
    refuse(kUnknownModel, "the model \"{:.80}\" is not served; /v1/models lists those that are", name);
  if (!kind.empty() && found->kind != kind) {
    refuse(kInvalid, "this needs a model for {}, but \"{}\" is for {}", kind, found->id, found->kind);
  }
  return *found;
}

std::string ModelRegistry::catalog_id(const std::string& name) const {
  for (const Json& entry : catalog_) {
    if (entry["name"] == name || entry["id"] == name) return entry["id"];
  }
  refuse(kUnknownModel, "\"{:.80}\" is not in the catalog; name other models to `nopal serve`", name);
}

std::uint64_t ModelRegistry::stored_bytes(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return stored_bytes_.contains(name) ? stored_bytes_.at(name) : 0;
}

std::string ModelRegistry::home() {
  const std::lock_guard lock(mutex_);
  return home_;
}

ModelInfo ModelRegistry::describe(const std::string& model) const {
  const Json metadata = Json::parse(Model(runtime_, model).inspect());
  ModelInfo info{.path = std::filesystem::absolute(metadata.at("path").get<std::string>()),
                 .kind = metadata.at("kind"),
                 .family = metadata.at("family"),
                 .bytes = metadata.at("bytes"),
                 .context = metadata.value("context", 0U),
                 .parameters = metadata.at("parameters"),
                 .bits = metadata.at("bits"),
                 .has_vision = metadata.value("vision", false),
                 .has_thinking = metadata.value("thinking", false),
                 .has_infill = metadata.value("infill", false)};
  if (configured_.contains(model)) {
    const Json& settings = configured_[model];
    info.configured_name = model;
    info.is_preloaded = settings["preload"];
    if (settings["context"].is_number()) info.context = settings["context"];
  }
  if (struct stat status{}; stat(info.path.c_str(), &status) == 0) info.created = status.st_mtime;
  return info;
}

void ModelRegistry::read_store() {
  std::erase_if(models_, [](const ModelInfo& info) { return info.is_stored && !path_exists(info.path); });
  try {
    const Json store = Json::parse(runtime_.list());
    home_ = store.at("home");
    stored_bytes_.clear();
    for (const Json& entry : store.at("models")) {
      stored_bytes_[entry["name"]] = entry["bytes"];
      if (entry["state"] == "ready") add_stored(entry["name"], entry["path"]);
    }
  } catch (const Exception& failure) {
    log_.warn(failure.what());
  }
}

void ModelRegistry::add_stored(const std::string& name, const std::string& path) {
  const std::string id = Path(name).is_absolute() ? short_name(name) : name;
  auto info = std::ranges::find(models_, path, &ModelInfo::path);
  if (info == models_.end()) {
    std::error_code ignored;
    const std::pair version(path, std::filesystem::last_write_time(path, ignored));
    if (unreadable_.contains(version) || std::ranges::count(models_, id, &ModelInfo::id) > 0) return;
    try {
      info = models_.insert(models_.end(), describe(path));
    } catch (const Exception& failure) {
      if (failure.status() == NOPAL_BAD_FILE || failure.status() == NOPAL_UNSUPPORTED) unreadable_.insert(version);
      return log_.warn(fmt::format("{} is not served: {}", name, failure.what()));
    }
    info->id = id;
    info->is_stored = true;
  }
  if (!info->has_name(id)) info->aliases.push_back(id);
}

const ModelInfo* ModelRegistry::match(const std::string& name, std::string_view kind) const {
  std::string hub_id = name;
  for (const Json& entry : catalog_) {
    if (entry["name"] == ascii_lower(name)) hub_id = entry["id"];
  }
  auto found = std::ranges::find(models_, name, &ModelInfo::id);
  if (found == models_.end()) {
    found = std::ranges::find_if(models_, [&](const ModelInfo& info) {
      return name.empty() ? info.kind == kind : info.has_name(name) || info.has_name(hub_id);
    });
  }
  return found == models_.end() ? nullptr : &*found;
}

}  // namespace nopal::server
