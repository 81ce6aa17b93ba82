// A folder of checksummed entries, bounded in size. It never throws: an entry that cannot be stored or read is a cache
// miss, and the first that cannot be stored gives a warning.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "host/plugins/fingerprint.h"
#include "support/file.h"

namespace nopal::host {

class Cache {
 public:
  using Bytes = std::span<const std::byte>;

  // Without a folder, it keeps nothing.
  Cache() = default;
  Cache(Path folder, std::uint64_t max_bytes, std::function<void(std::string_view)> warn = {})
      : folder_(std::move(folder)), max_bytes_(max_bytes), warn_(std::move(warn)) {}

  const Path& folder() const { return folder_; }

  // Passes an intact entry to `use`, mapped and aligned to 64 bytes, and deletes it if `use` returns false. Returns
  // whether an entry was used.
  bool read(Key key, const std::function<bool(Bytes)>& use) const;
  // Drops the entries that were read longest ago, to make room.
  void write(Key key, Bytes bytes) const;

  std::optional<std::string> read_text(Key key) const;
  void write_text(Key key, std::string_view text) const { write(key, std::as_bytes(std::span(text))); }

  void clear() const;

 private:
  Path path_of(Key key) const;
  void make_room(std::uint64_t bytes) const;

  Path folder_;
  std::uint64_t max_bytes_ = 0;
  std::function<void(std::string_view)> warn_;
  mutable std::atomic<bool> has_warned_{false};
};

}  // namespace nopal::host
