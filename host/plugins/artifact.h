// A file of programs that were compiled ahead, for an app to ship. docs/format.md gives its layout.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/plugins/fingerprint.h"
#include "support/mapped_file.h"

namespace nopal::host {

// What a backend's programs were compiled for.
struct Target {
  std::string backend;
  std::string description;  // the plugin's version, and its chip and SDK

  Key key() const { return fingerprint(backend, description); }
  auto operator<=>(const Target&) const = default;
};

class Artifact {
 public:
  using Bytes = std::span<const std::byte>;

  explicit Artifact(const Path& path) : Artifact(File::open(path)) {}

  const Path& path() const { return path_; }
  const std::vector<Target>& targets() const { return targets_; }
  // Aligned to 64 bytes. Throws a kBadFile error if the entry is damaged.
  std::optional<Bytes> find(Key key) const;
  // Frees the pages that were read.
  void release() const { file_.release(); }

 private:
  struct Entry {
    Bytes bytes;
    std::uint64_t checksum;
  };

  explicit Artifact(const File& file);
  [[noreturn]] void fail_damaged() const;

  Path path_;
  MappedFile file_;
  std::map<Key, Entry> entries_;
  std::vector<Target> targets_;
};

// Any thread may use it.
class ArtifactWriter {
 public:
  explicit ArtifactWriter(const Path& path);

  // The first entry of a key stands. Since plugins call this, a failure is thrown by `commit`.
  void add(Key key, Artifact::Bytes bytes) noexcept;
  void add_program(const Target& target, Key key, Artifact::Bytes bytes);
  // Those that it has programs for.
  std::set<Target> targets() const;
  // Returns the file's size.
  std::uint64_t commit();

 private:
  mutable std::mutex mutex_;
  AtomicFile file_;
  std::uint64_t size_;
  std::set<Key> keys_;
  std::set<Target> targets_;
  std::exception_ptr failure_;
};

}  // namespace nopal::host
