// An index, joined to its embedding model and its documents.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "engine/model.h"
#include "retrieval/index.h"

namespace nopal::engine {

struct Passage {
  std::string source;  // a file's path, or the name that the app gave
  double score;
  std::string heading;
  std::string content;
  retrieval::Location location;
  std::string date;  // empty if it is not known
  bool is_file = false;
};

struct SearchOptions {
  std::size_t top = 0;
  retrieval::Signals signals = retrieval::Signals::kBoth;
  retrieval::Filter filter;
  std::string reranker;  // a model's name, or empty
};

class Index {
 public:
  // Either `path` or `file` may be empty. Without a file, the index is kept under the home, where its path finds it.
  Index(std::shared_ptr<Model> model, const Path& path, const Path& file, std::string encoding, Reporter& reporter);

  Runtime& runtime() const { return model_->runtime(); }
  // Fails if the model has been overwritten.
  retrieval::Index& contents();

  retrieval::Changes add(std::span<const retrieval::NamedText> documents, Reporter& reporter);
  retrieval::Changes sync(Reporter& reporter);
  // The best come first. If `only_relevant`, those that do not bear on the text are left out.
  std::vector<Passage> query(const std::string& text, const SearchOptions& options, Reporter& reporter,
                             bool only_relevant = false);
  bool follows_documents() const { return !path_.empty(); }

  // Whoever uses an index that others can reach sets this meanwhile.
  std::atomic<bool> busy{false};

 private:
  Model& reranker(const std::string& name, Reporter& reporter);

  std::shared_ptr<Model> model_;
  Path path_;  // as it was given, for the names of sources
  Path root_;  // absolute, since the app may change its working directory
  std::string encoding_;
  bool has_own_file_;
  bool is_first_query_ = true;
  bool has_warned_ = false;
  std::unique_ptr<retrieval::Embedder> embedder_;
  std::unique_ptr<retrieval::Index> contents_;
  std::string reranker_name_;
  std::shared_ptr<Model> reranker_;
};

// The index of `[indexes.NAME]`, for which `model` must be the embedder.
std::shared_ptr<Index> open_configured_index(std::shared_ptr<Model> model, const std::string& name, Reporter& reporter);

// Fails if there is nothing at `path`. Call it before opening a model, which may take minutes.
Path require_documents(const Path& path);

}  // namespace nopal::engine
