// The models that a request may name: those of the command line and the configuration, then the store's converted ones.
// A request's `model` is only compared with their names, so it cannot make the server open or download anything else.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/server/models/runtime.h"

namespace nopal::server {

struct ModelInfo {
  bool has_name(std::string_view name) const;
  // What opens it with its settings.
  const std::string& source() const { return configured_name.empty() ? path : configured_name; }
  // What its files take of the memory budget.
  std::uint64_t bytes_with_draft() const { return bytes + draft_bytes; }

  std::string id;
  std::vector<std::string> aliases;
  std::string path;  // of its .cact file
  std::optional<std::string> draft_model;
  std::string kind;
  std::string family;
  std::uint64_t bytes = 0;
  std::uint64_t draft_bytes = 0;  // of the draft model that a flag or the configuration names
  std::uint32_t context = 0;
  std::uint64_t parameters = 0;
  double bits = 0;
  bool has_vision = false;
  bool has_thinking = false;
  bool has_infill = false;
  std::int64_t created = 0;
  bool is_stored = false;
  std::string configured_name;
  bool is_preloaded = false;
};

class ModelRegistry {
 public:
  // `configured` are the configuration's models, by name.
  ModelRegistry(Runtime runtime, Json configured, cli::Console& log);

  // MODEL or NAME=MODEL, which is downloaded and converted if need be.
  ModelInfo add(const std::string& argument, const std::optional<std::string>& draft_model);
  std::vector<ModelInfo> list();
  // Without a name, the first of that kind. An empty kind is any.
  ModelInfo find(const std::string& name, std::string_view kind);
  const Json& catalog() const { return catalog_; }
  // The hub id of the catalog's model with this name or id. Any other name is refused.
  std::string catalog_id(const std::string& name) const;
  // What the store held of a model, finished or not, when `list` was last called.
  std::uint64_t stored_bytes(const std::string& name);
  // The store's folder. It is known once `list` has been called.
  std::string home();

 private:
  ModelInfo describe(const std::string& model) const;
  void read_store();
  void add_stored(const std::string& name, const std::string& path);
  const ModelInfo* match(const std::string& name, std::string_view kind) const;

  const Runtime runtime_;
  cli::Console& log_;
  const Json configured_;
  const Json catalog_;
  std::mutex mutex_;
  std::string home_;
  std::map<std::string, std::uint64_t> stored_bytes_;
  std::vector<ModelInfo> models_;
  std::set<std::pair<std::string, std::filesystem::file_time_type>> unreadable_;
};

}  // namespace nopal::server
