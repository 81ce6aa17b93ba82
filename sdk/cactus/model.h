// What stands behind a cactus_model_t: a model, its one conversation, and its corpus.
#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "sdk/cactus/calls.h"

namespace nopal::cactus {

class OpenModel {
 public:
  OpenModel(const char* name, const char* corpus);

  const Runtime& runtime() const { return *runtime_; }
  const Model& model() const { return model_; }
  const std::string& family() const { return family_; }
  // The model itself, if it is an embedding model.
  Model embedder();

  // A request's "rag", or null if there is no corpus.
  Json rag() const;
  Json search_corpus(const char* query, std::size_t top);

  // What a call runs on. `stop` cancels the latest of each.
  Session session();
  std::shared_ptr<const Audio> watch(Audio audio);
  void stop();
  // How often `stop` was called, for a call that had no session yet.
  std::uint64_t stops() const { return stops_; }
  void reset();

 private:
  std::shared_ptr<const Runtime> runtime_;
  Model model_;
  std::string family_;
  std::string corpus_;

  std::mutex retrieval_mutex_;
  std::string embedder_name_;
  std::optional<Model> embedder_;
  std::optional<Index> index_;

  std::atomic<std::uint64_t> stops_{0};
  std::mutex calls_mutex_;
  std::optional<Session> session_;
  std::weak_ptr<const Audio> audio_;
};

}  // namespace nopal::cactus
