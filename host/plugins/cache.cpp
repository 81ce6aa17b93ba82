#include "host/plugins/cache.h"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <vector>

#include "support/error.h"
#include "support/mapped_file.h"

namespace nopal::host {
namespace {

namespace fs = std::filesystem;

struct Header {
  char magic[12] = "nopal-cache";
  std::uint32_t version = 1;
  std::uint64_t checksum = 0;  // seeded with the key, so that an entry is valid only under its own name
  std::uint64_t unused[5] = {};

  bool operator==(const Header&) const = default;
};
static_assert(sizeof(Header) == 64);

bool is_intact(Cache::Bytes entry, Key key) {
  if (entry.size() < sizeof(Header)) return false;
  Header header;
  std::memcpy(&header, entry.data(), sizeof header);
  return header == Header{.checksum = checksum(entry.subspan(sizeof header), key)};
}

}  // namespace

bool Cache::read(Key key, const std::function<bool(Bytes)>& use) const {
  if (folder_.empty()) return false;
  const Path path = path_of(key);
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return false;
  try {
    const File file = File::open(path);
    const MappedFile entry(file, 0, file.size());
    if (is_intact(entry.bytes(), key) && use(entry.bytes().subspan(sizeof(Header))) && entry.is_intact()) {
      fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
      return true;
    }
    fs::remove(path, ignored);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A lack of descriptors or memory may pass, so the entry stays.
  }
  return false;
}

void Cache::write(Key key, Bytes bytes) const {
  if (folder_.empty() || max_bytes_ == 0) return;
  try {
    if (sizeof(Header) + bytes.size() > max_bytes_) {
      fail(ErrorKind::kTooLong, "an entry of {} bytes is larger than the limit of {}", bytes.size(), folder_.string());
    }
    make_folders(folder_);
    make_room(sizeof(Header) + bytes.size());
    const Header header{.checksum = checksum(bytes, key)};
    AtomicFile entry(path_of(key));
    entry.file().write_at(0, std::as_bytes(std::span(&header, 1)));
    entry.file().write_at(sizeof header, bytes);
    entry.commit();
  } catch (const Error& error) {
    if (!warn_ || has_warned_.exchange(true)) return;
    warn_(fmt::format("a cache cannot be written, so every start repeats its work: {}", error.what()));
  }
}

std::optional<std::string> Cache::read_text(Key key) const {
  std::optional<std::string> text;
  const bool found = read(key, [&](Bytes bytes) {
    text.emplace(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return true;
  });
  return found ? text : std::nullopt;
}

void Cache::clear() const {
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

Path Cache::path_of(Key key) const { return folder_ / fmt::format("{:016x}", key); }

void Cache::make_room(std::uint64_t bytes) const {
  std::vector<std::tuple<fs::file_time_type, std::uint64_t, Path>> entries;
  std::error_code error, gone;
  for (fs::directory_iterator entry(folder_, error), end; !error && entry != end; entry.increment(error)) {
    const std::uint64_t size = entry->file_size(gone);
    if (!gone) entries.emplace_back(entry->last_write_time(gone), size, entry->path());
  }
  std::ranges::sort(entries, std::greater());
  for (const auto& [time, size, path] : entries) {
    bytes += size;
    if (bytes > max_bytes_) fs::remove(path, gone);
  }
}

}  // namespace nopal::host
