#include "tools/server/models/shelf.h"

#include <sys/stat.h>

#include "support/file.h"
#include "tools/server/http/refusal.h"
#include "tools/server/http/request.h"

namespace nopal::server {
namespace {

// A model's id leaves out this machine's folders.
std::string short_name(const Path& model) {
  Path path = std::filesystem::absolute(model).lexically_normal();
  if (!path.has_filename()) path = path.parent_path();
  return path.extension() == ".cact" || path.extension() == ".gguf" ? path.stem() : path.filename();
}

}  // namespace

bool Listing::is_called(std::string_view name) const { return id == name || std::ranges::count(aliases, name) > 0; }

Shelf::Shelf(nopal_runtime* runtime, cli::Console& log)
    : runtime_(runtime), log_(log), catalog_(call(nopal_list, runtime, {{"catalog", true}}).at("catalog")) {}

Listing Shelf::add(const std::string& argument) {
  const std::size_t sign = path_exists(argument) ? std::string::npos : argument.find('=');
  const std::string model = sign == std::string::npos ? argument : argument.substr(sign + 1);
  const std::string usual_name = path_exists(model) ? short_name(model) : model;
  Listing listing = describe(model);
  listing.id = sign == std::string::npos || sign == 0 ? usual_name : argument.substr(0, sign);
  listing.aliases = {model, usual_name, Path(model).filename()};

  const std::lock_guard lock(mutex_);
  if (std::ranges::count(listings_, listing.id, &Listing::id) > 0) {
    throw cli::UsageError(fmt::format("two models are called \"{}\"; give one as NAME=MODEL", listing.id));
  }
  return listings_.emplace_back(std::move(listing));
}

std::vector<Listing> Shelf::list() {
  const std::lock_guard lock(mutex_);
  read_store();
  return listings_;
}

Listing Shelf::find(const std::string& name, std::string_view kind) {
  const std::lock_guard lock(mutex_);
  const Listing* found = match(name, kind);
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

Listing Shelf::describe(const std::string& model) const {
  const Json facts =
      call(nopal_inspect, own(nopal_model_free, nopal_model_open, runtime_, model.c_str(), nullptr).get());
  Listing listing{.path = facts.at("path"),
                  .kind = facts.at("kind"),
                  .family = facts.at("family"),
                  .bytes = facts.at("bytes"),
                  .context = facts.value("context", 0U)};
  if (struct stat status{}; stat(listing.path.c_str(), &status) == 0) listing.created = status.st_mtime;
  return listing;
}

void Shelf::read_store() {
  std::erase_if(listings_, [](const Listing& listing) { return listing.is_stored && !path_exists(listing.path); });
  try {
    const Json store = call(nopal_list, runtime_);
    for (const Json& entry : store.at("models")) {
      if (entry["state"] == "ready") add_stored(entry["name"], entry["path"]);
    }
  } catch (const cli::CallFailed& failure) {
    log_.warn(failure.what());
  }
}

void Shelf::add_stored(const std::string& name, const std::string& path) {
  const std::string id = Path(name).is_absolute() ? short_name(name) : name;
  auto listing = std::ranges::find(listings_, path, &Listing::path);
  if (listing == listings_.end()) {
    std::error_code ignored;
    const std::pair version(path, std::filesystem::last_write_time(path, ignored));
    if (unreadable_.contains(version) || std::ranges::count(listings_, id, &Listing::id) > 0) return;
    try {
      listing = listings_.insert(listings_.end(), describe(path));
    } catch (const cli::CallFailed& failure) {
      if (failure.status == NOPAL_BAD_FILE || failure.status == NOPAL_UNSUPPORTED) unreadable_.insert(version);
      return log_.warn(fmt::format("{} is not served: {}", name, failure.what()));
    }
    listing->id = id;
    listing->is_stored = true;
  }
  if (!listing->is_called(id)) listing->aliases.push_back(id);
}

const Listing* Shelf::match(const std::string& name, std::string_view kind) const {
  std::string hub_id = name;
  for (const Json& entry : catalog_) {
    if (entry["name"] == in_lower_case(name)) hub_id = entry["id"];
  }
  auto found = std::ranges::find(listings_, name, &Listing::id);
  if (found == listings_.end()) {
    found = std::ranges::find_if(listings_, [&](const Listing& listing) {
      return name.empty() ? listing.kind == kind : listing.is_called(name) || listing.is_called(hub_id);
    });
  }
  return found == listings_.end() ? nullptr : &*found;
}

}  // namespace nopal::server
