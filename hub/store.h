// The models on this machine: downloaded from the hub, converted once, and kept under one folder.
//
// A `model` is a .cact file, a GGUF file, a folder in Hugging Face's layout, a short name from the catalog, or a
// hub id: `owner/repo[@revision]`, then `:file` or `:quantization` for one GGUF or .cact file. A path that exists wins
// over a name or an id.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.h"
#include "support/json_fwd.h"
#include "support/reporter.h"

namespace nopal::hub {

// NOPAL_HOME, or else `nopal` in the platform's cache folder. Empty if the environment names neither.
Path default_home();

// What the store needs from above, so that it knows no model format.
struct Importer {
  // Throws for a model that cannot be converted. Sees config.json before the weights are downloaded. Optional.
  std::function<void(const Json& config)> check_config;
  // Writes `output` atomically. `source` is a folder or a GGUF file (the first part of a split one), and
  // `source_name` is its hub id or its file name. Without this function only .cact files resolve.
  std::function<void(const Path& source, const std::string& source_name, const Path& output)> convert;
  // Whether converting this GGUF file would also read its projector, which is then downloaded too. Optional.
  std::function<bool(const Path& file)> reads_projector{};
};

struct Entry {
  std::string name;         // a hub id, or the absolute path of a local source; `remove` takes it
  Path path;                // the .cact file if there is one, or else the folder of the download
  std::uint64_t bytes = 0;  // what removing it would free
  bool converted = false;   // `path` is ready to open
  bool unfinished = false;  // a download or a local model's conversion stopped early; asking again continues it
};

struct Preview {
  Path path;
  bool is_converted;  // a .cact file; otherwise a source, which may lack its weights
};

// Any number of threads and processes may share a home. A model that is already here needs no network and no
// write access. A Reporter hears of the stages "waiting" and "looking up", whose length is unknown (0 of 1), and
// "downloading", in bytes.
class Store {
 public:
  Store(Path home, Importer importer);

  // What a conversion reads: a local folder or file as it is, or a hub id's, downloaded if it is not here.
  Path source(std::string_view model, Reporter& reporter) const;
  // A .cact file to open: a local file that is not GGUF as it is; anything else converted once and kept.
  Path resolve(std::string_view model, Reporter& reporter) const;
  // What `resolve` would give if that takes no conversion, and otherwise the source, without downloading its weights.
  Preview preview(std::string_view model, Reporter& reporter) const;

  // Whether `file`, in this home or another, was converted from just what the local `source` holds now.
  bool is_conversion_of(const Path& source, const Path& file) const;
  // The conversion that `resolve` kept for a hub id, or empty. It uses no network.
  Path kept_conversion(const std::string& id) const;

  // Deletes `file` if it is a conversion that `resolve` kept for `model`, so that the next call makes it again.
  bool discard_conversion(std::string_view model, const Path& file) const;

  // Whether `file` is a conversion that `resolve` kept for `model`.
  bool is_kept(std::string_view model, const Path& file) const;
  // Makes that file again, with this store's importer. Until the new one is whole, `resolve` gives the old one.
  void convert_again(std::string_view model, const Path& file, Reporter& reporter) const;

  // Sorted by name. A model of which only `preview` has fetched anything is left out.
  std::vector<Entry> list() const;
  // Deletes a model's download and conversion, or the index of the documents at that path, and never a file outside the
  // home. Returns the bytes freed. Fails rather than waits while any of these is being written.
  std::uint64_t remove(std::string_view model) const;
  // Deletes only the download of a model that has been converted. Returns the bytes freed.
  std::uint64_t remove_source(std::string_view model) const;

 private:
  Path home_;
  Importer importer_;
};

}  // namespace nopal::hub
