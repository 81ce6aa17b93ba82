#include "hub/indexes.h"

#include <algorithm>

#include "hub/folders.h"
#include "support/checksum.h"
#include "support/error.h"

namespace nopal::hub {
namespace {

// What follows an index's name in the names of its files. The lock comes last, so that it is deleted last.
constexpr const char* kSourceSuffix = "-source";
constexpr const char* kLockSuffix = "-lock";
constexpr const char* kIndexSuffixes[] = {"-wal", "-shm", "-journal", "", kSourceSuffix, kLockSuffix};

bool is_index_of(const Path& index, const Path& documents) {
  return index.filename().string().starts_with(index_of({}, documents).stem().string());
}

// Empty if none was recorded.
std::string recorded_source(const Path& index) {
  const Path record = index.string() + kSourceSuffix;
  return path_exists(record) ? read_file(record) : "";
}

}  // namespace

Path index_of(const Path& home, const Path& documents, std::string_view embedder) {
  return home / "indexes" /
         fmt::format("{:016x}{}{}.sqlite", checksum(documents.string()), embedder.empty() ? "" : "-", embedder);
}

Path prepare_index(const Path& home, const Path& documents, std::string_view embedder) {
  if (home.empty()) fail(ErrorKind::kInvalidArgument, "there is no folder to keep an index in; set NOPAL_HOME");
  Path index = index_of(home, documents, embedder);
  try {
    make_folders(index.parent_path());
    std::error_code ignored;
    std::filesystem::permissions(index.parent_path(), std::filesystem::perms::owner_all, ignored);
    if (recorded_source(index) != documents.string()) {
      write_file_atomically(index.string() + kSourceSuffix, documents.string());
      std::filesystem::permissions(index.string() + kSourceSuffix,
                                   std::filesystem::perms::owner_read | std::filesystem::perms::owner_write, ignored);
    }
  } catch (const Error& error) {
    fail(error.kind(), "{}; NOPAL_HOME chooses where indexes are kept", error.what());
  }
  return index;
}

std::vector<IndexEntry> list_indexes(const Path& home) {
  std::vector<IndexEntry> entries;
  if (home.empty()) return entries;
  for (const Path& index : children(home / "indexes")) {
    if (index.extension() != ".sqlite") continue;
    const std::string source = recorded_source(index);
    const bool is_known = is_index_of(index, source);
    IndexEntry entry{is_known ? source : index.string(), index, 0, is_known && !path_exists(source)};
    for (const char* suffix : kIndexSuffixes) entry.bytes += bytes_under(index.string() + suffix);
    entries.push_back(std::move(entry));
  }
  std::ranges::sort(entries, {}, &IndexEntry::name);
  return entries;
}

std::optional<std::uint64_t> remove_index(const Path& home, std::string_view name) {
  std::error_code ignored;
  Path documents = std::filesystem::weakly_canonical(std::filesystem::absolute(name, ignored), ignored);
  if (!documents.has_filename()) documents = documents.parent_path();
  std::optional<std::uint64_t> bytes;
  for (const IndexEntry& entry : list_indexes(home)) {
    if (entry.name != name && !is_index_of(entry.path, documents)) continue;
    File lock = File::open_or_create(entry.path.string() + kLockSuffix);
    if (!lock.try_lock()) fail(ErrorKind::kIo, "the index of {} is being updated; try again later", name);
    for (const char* suffix : kIndexSuffixes) delete_tree(entry.path.string() + suffix);
    bytes = bytes.value_or(0) + entry.bytes;
  }
  return bytes;
}

}  // namespace nopal::hub
