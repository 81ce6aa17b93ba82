#include "hub/store.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "hub/catalog.h"
#include "hub/download.h"
#include "hub/environment.h"
#include "hub/folders.h"
#include "hub/indexes.h"
#include "hub/names.h"
#include "hub/slot.h"
#include "support/checksum.h"
#include "support/error.h"
#include "support/file_checksum.h"

namespace nopal::hub {
namespace {

namespace fs = std::filesystem;

// A download never changes, so its conversion has only one version. Nor does a newer converter make it stale: every
// release opens it, and calibrations and saved sessions belong to that very file.
constexpr std::string_view kHubVersion = "model";

bool is_folder(const Path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_gguf(const Path& path) {
  // Opening a pipe could block for ever.
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  const File file = File::open(path);
  std::array<char, 4> magic{};
  if (file.size() >= magic.size()) file.read_at(0, std::as_writable_bytes(std::span(magic)));
  return std::string_view(magic.data(), magic.size()) == "GGUF";
}

// Nothing for a path that exists.
std::optional<HubId> hub_id(std::string_view model) {
  std::error_code error;
  if (fs::exists(model, error)) return std::nullopt;
  if (auto id = find_hub_id(model)) return id;
  if (error) fail(ErrorKind::kIo, "cannot open {}: {}", model, error.message());
  fail(ErrorKind::kNotFound,
       "no such file or folder: \"{}\"; a model is a path, a hub id such as owner/repo, or a name from "
       "`nopal list --catalog`",
       model);
}

// One spelling for each local model, even one that has been deleted. A link to a file keeps its own name, since the
// other parts of a split file are found by it.
Path local_name(std::string_view model) {
  std::error_code error;
  Path path = fs::absolute(model, error);
  if (!path.has_filename()) path = path.parent_path();
  if (!error) {
    path = is_folder(path) ? fs::canonical(path, error)
                           : fs::weakly_canonical(path.parent_path(), error) / split_parts(path.filename()).front();
  }
  if (error) fail(ErrorKind::kNotFound, "cannot find \"{}\": {}", model, error.message());
  return path;
}

Slot slot_of(const Path& home, std::string_view model) {
  const std::optional<HubId> id = hub_id(model);
  return {home, id ? id->name() : local_name(model).string()};
}

// The files that a conversion could read.
std::vector<Path> source_files(const Path& source) {
  std::vector<Path> files;
  if (is_folder(source)) {
    for (const Path& child : children(source)) {
      if (child.filename().string().starts_with('.') || child.extension() == ".cact") continue;
      if (child.filename().string().ends_with("_Dense")) std::ranges::copy(children(child), std::back_inserter(files));
      files.push_back(child.filename().string().ends_with("Pooling") ? child / "config.json" : child);
    }
  } else {
    for (const std::string& part : split_parts(source)) files.emplace_back(part);
    files.push_back(source.parent_path() / projector_name(source.filename()));
  }
  std::erase_if(files, [](const Path& file) { return access(file.c_str(), R_OK) != 0 || !fs::is_regular_file(file); });
  return files;
}

// A hash of the files' content. It is remembered in `memo`, and computed again only when a file's status changes.
std::string content_version(const std::vector<Path>& files, const Path& memo) {
  const auto digest = [&](const auto& hash) {
    std::string facts;
    for (const Path& file : files) facts += fmt::format("{}/{}/", file.filename().string(), hash(File::open(file)));
    return fmt::format("{:016x}", checksum(facts));
  };
  const std::string status = digest([](const File& file) { return file.status_stamp(); });
  const std::string known = path_exists(memo) ? read_file(memo) : "";
  if (known.size() == 2 * status.size() && known.starts_with(status)) return known.substr(status.size());

  std::string version = digest([](const File& file) { return file_checksum(file, file.size()); });
  try {
    make_folders(memo.parent_path());
    write_file_atomically(memo, status + version);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the next start hashes the files again
  }
  return version;
}

// How the first release named a conversion.
std::string mtime_version(const std::vector<Path>& files) {
  std::string facts;
  for (const Path& file : files) {
    std::error_code error;
    const std::uint64_t size = fs::file_size(file, error);
    const std::int64_t time = fs::last_write_time(file, error).time_since_epoch().count();
    facts += fmt::format("{}/{}/{}/", file.filename().string(), size, time);
  }
  return fmt::format("{:016x}", checksum(facts));
}

Path downloaded_path(const Slot& slot, const HubId& id) {
  if (id.file.empty()) return slot.source();
  std::vector<Path> parts = id.names_quantization() ? children(slot.source()) : std::vector<Path>();
  std::erase_if(parts, [](const Path& part) { return is_projector(part.filename()); });
  return parts.empty() ? slot.source() / Path(id.file).filename() : parts.front();
}

void download_if_missing(const SlotWriter& writer, const Slot& slot, const HubId& id, const Importer& importer,
                         Reporter& reporter) {
  if (path_exists(downloaded_path(slot, id))) return;
  writer.create();
  download(id, Contents::kEverything, slot.partial(), importer, reporter);
  delete_tree(slot.source());
  rename_path(slot.partial(), slot.source());
  delete_tree(slot.preview());
}

Path download_preview(const Slot& slot, const HubId& id, const Importer& importer, Reporter& reporter) {
  if (path_exists(slot.preview())) return slot.preview();
  const SlotWriter writer(slot, reporter);
  if (path_exists(slot.preview())) return slot.preview();
  writer.create();
  const Path staging = slot.preview().replace_extension("partial");
  try {
    download(id, Contents::kWithoutWeights, staging, importer, reporter);
  } catch (...) {
    delete_tree(staging);
    throw;
  }
  rename_path(staging, slot.preview());
  return slot.preview();
}

void require_converter(const Importer& importer, std::string_view model) {
  if (importer.convert) return;
  fail(ErrorKind::kUnsupported, "{} must be converted, and conversion is not built in; use a .cact file", model);
}

Path convert_download(const Path& home, const HubId& id, const Importer& importer, Reporter& reporter) {
  const Slot slot(home, id.name());
  Path output = slot.conversion(kHubVersion);
  if (path_exists(output)) return output;
  require_converter(importer, slot.name());

  const SlotWriter writer(slot, reporter);
  if (path_exists(output)) return output;
  download_if_missing(writer, slot, id, importer, reporter);
  importer.convert(downloaded_path(slot, id), slot.name(), output);
  return output;
}

// Where the conversion of a local source is, or will be.
Path local_conversion(const Path& home, const Slot& slot) {
  const std::vector<Path> files = source_files(slot.name());
  Path output = slot.conversion(content_version(files, home / "verified" / slot.folder().filename()));
  Path earlier = slot.conversion(mtime_version(files));
  if (path_exists(output) || !path_exists(earlier)) return output;
  std::error_code read_only;
  fs::rename(earlier, output, read_only);
  return path_exists(output) ? output : earlier;
}

Path convert_local(const Path& home, const Path& source, const Importer& importer, Reporter& reporter) {
  const Slot slot(home, source);
  Path output = local_conversion(home, slot);
  if (path_exists(output)) return output;
  require_converter(importer, slot.name());

  const SlotWriter writer(slot, reporter);
  if (path_exists(output)) return output;
  writer.clear();  // first, so that the disk need not hold both the stale conversion and the new one
  writer.create();
  importer.convert(source, source.filename(), output);
  return output;
}

Entry describe(const Slot& slot) {
  Entry entry{.name = slot.name(), .path = slot.source(), .bytes = bytes_under(slot.folder())};
  for (const Path& folder : {slot.source(), slot.folder()}) {
    for (const Path& file : children(folder)) {
      if (file.extension() != ".cact") continue;
      entry.path = file;
      entry.converted = true;
    }
  }
  entry.unfinished = !path_exists(entry.path);
  if (entry.unfinished) entry.path = slot.folder();
  return entry;
}

}  // namespace

Path default_home() {
  if (const Path home = environment({"NOPAL_HOME"}); !home.empty()) return home;
  const Path user = environment({"HOME"});
#ifdef __APPLE__
  return user.empty() ? Path() : user / "Library/Caches/nopal";
#else
  if (const Path cache = environment({"XDG_CACHE_HOME"}); cache.is_absolute()) return cache / "nopal";
  return user.empty() ? Path() : user / ".cache/nopal";
#endif
}

Store::Store(Path home, Importer importer) : home_(std::move(home)), importer_(std::move(importer)) {}

Path Store::source(std::string_view model, Reporter& reporter) const {
  const std::optional<HubId> id = hub_id(model);
  if (!id) return model;
  const Slot slot(home_, id->name());
  if (!path_exists(downloaded_path(slot, *id)))
    download_if_missing(SlotWriter(slot, reporter), slot, *id, importer_, reporter);
  return downloaded_path(slot, *id);
}

Path Store::resolve(std::string_view model, Reporter& reporter) const {
  if (const std::optional<HubId> id = hub_id(model)) {
    return id->file.ends_with(".cact") ? source(model, reporter) : convert_download(home_, *id, importer_, reporter);
  }
  if (!is_folder(model) && !is_gguf(model)) return model;
  return convert_local(home_, local_name(model), importer_, reporter);
}

bool Store::is_conversion_of(const Path& source, const Path& file) const {
  const Slot slot(home_, local_name(source.string()));
  return file.stem() == content_version(source_files(slot.name()), home_ / "verified" / slot.folder().filename());
}

Path Store::kept_conversion(const std::string& id) const {
  const Path kept = home_.empty() ? Path() : Slot(home_, id).conversion(kHubVersion);
  return path_exists(kept) ? kept : Path();
}

Preview Store::preview(std::string_view model, Reporter& reporter) const {
  if (const std::optional<HubId> id = hub_id(model)) {
    const Slot slot(home_, id->name());
    if (const Path kept = kept_conversion(id->name()); !kept.empty()) return {kept, true};
    if (id->file.empty() && !path_exists(slot.source()))
      return {download_preview(slot, *id, importer_, reporter), false};
    return {source(model, reporter), id->file.ends_with(".cact")};
  }
  if (!is_folder(model) && !is_gguf(model)) return {model, true};
  // Finding a conversion reads all of the source, so first see whether there can be one.
  if (home_.empty()) return {model, false};
  const Slot slot(home_, local_name(model));
  const Path kept = path_exists(slot.folder()) ? local_conversion(home_, slot) : Path();
  return path_exists(kept) ? Preview{kept, true} : Preview{model, false};
}

bool Store::discard_conversion(std::string_view model, const Path& file) const {
  std::error_code ignored;
  return is_kept(model, file) && fs::remove(file, ignored);
}

bool Store::is_kept(std::string_view model, const Path& file) const {
  return file != model && file.parent_path() == slot_of(home_, model).folder();
}

void Store::convert_again(std::string_view model, const Path& file, Reporter& reporter) const {
  const Slot slot = slot_of(home_, model);
  require_converter(importer_, slot.name());
  const bool is_download = hub_id(model).has_value();
  const Path original = is_download ? source(model, reporter) : Path(slot.name());
  const SlotWriter writer(slot, reporter);
  importer_.convert(original, is_download ? slot.name() : original.filename().string(), file);
}

std::vector<Entry> Store::list() const {
  std::vector<Entry> entries;
  for (const Slot& slot : Slot::all(home_)) {
    Entry entry = describe(slot);
    const bool was_only_inspected = entry.unfinished && path_exists(slot.preview()) && !path_exists(slot.partial());
    if (!was_only_inspected) entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, {}, &Entry::name);
  return entries;
}

std::uint64_t Store::remove(std::string_view model) const {
  const std::optional<std::uint64_t> index_bytes = remove_index(home_, model);
  const bool exists = path_exists(model);
  const std::optional<HubId> id = exists ? std::nullopt : find_hub_id(model);
  const Slot slot(home_, id ? id->name() : local_name(model).string());
  if (!path_exists(slot.folder())) {
    if (index_bytes) return *index_bytes;
    fail(ErrorKind::kNotFound,
         "the store has no model named {}, nor an index of it{}; `nopal list` shows those that it has", model,
         exists ? ", and that path was left alone" : "");
  }

  const SlotWriter writer(slot);
  const std::uint64_t bytes = bytes_under(slot.folder());
  writer.clear();
  return bytes + index_bytes.value_or(0);
}

std::uint64_t Store::remove_source(std::string_view model) const {
  const std::optional<HubId> id = hub_id(model);
  if (!id)
    fail(ErrorKind::kInvalidArgument, "{} is your own file or folder, not a download, so it was left alone", model);
  const Slot slot(home_, id->name());
  const SlotWriter writer(slot);
  if (!path_exists(slot.conversion(kHubVersion))) {
    fail(ErrorKind::kNotFound, "the store has no conversion of {}; run it once, or remove it altogether", slot.name());
  }
  const std::uint64_t bytes = bytes_under(slot.source()) + bytes_under(slot.partial());
  writer.delete_download();
  return bytes;
}

}  // namespace nopal::hub
