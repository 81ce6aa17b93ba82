// The indexes of documents that are kept in the home, one for each file or folder that has been searched
// and each model that it was searched with.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.h"

namespace nopal::hub {

struct IndexEntry {
  std::string name;  // the documents' path, or the index's own if that was never recorded; `remove_index` takes it
  Path path;
  std::uint64_t bytes;
  bool is_orphaned;  // its documents are gone, but it still holds their text
};

// Returns the file for the index of `documents`, a canonical path, and records that path beside it. Each `embedder` has
// a file of its own. Without one, it is the file that earlier releases used for any embedder.
Path prepare_index(const Path& home, const Path& documents, std::string_view embedder);
Path index_of(const Path& home, const Path& documents, std::string_view embedder = {});

// Sorted by name.
std::vector<IndexEntry> list_indexes(const Path& home);

// Removes those of every embedder. Returns the bytes freed, or nothing if there is no such index. Fails rather than
// waits while it is being written.
std::optional<std::uint64_t> remove_index(const Path& home, std::string_view name);

}  // namespace nopal::hub
